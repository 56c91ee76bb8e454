"""What the checks found, as JSON, as Markdown and for the terminal."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from pytest_arena.selector.markdown import FORMATS, escape, table, write_reports
from pytest_arena.selector.vocabulary import FORMAT_VERSION

Severity = Literal["blocker", "warning"]


@dataclass(frozen=True)
class Example:
    file: str
    line: int
    message: str


@dataclass(frozen=True)
class Result:
    """Of one check. One that was skipped has passed."""

    id: str
    severity: Severity
    passed: bool
    #: Of all the findings, of which `examples` has the first few.
    count: int
    examples: list[Example]
    description: str
    #: Why it was skipped.
    skipped: str | None

    @property
    def status(self) -> str:
        if self.skipped:
            return "skipped"
        if self.passed:
            return "passed"
        return "BLOCKED" if self.severity == "blocker" else "warning"

    def example_lines(self, limit: int | None = None) -> list[str]:
        lines = [f"{each.file}:{each.line}: {each.message}" for each in self.examples[:limit]]
        if more := self.count - len(lines):
            lines.append(f"and {more:,} more")
        return lines


@dataclass(frozen=True)
class Size:
    rows: int
    fixtures: int
    families: int
    independent_cases: float
    targets: int
    pairs: int
    #: The number of rows in each split, and with each label.
    splits: dict[str, int]
    labels: dict[str, int]


@dataclass(frozen=True)
class Validation:
    dataset: Size
    checks: list[Result]

    @property
    def failed(self) -> list[Result]:
        return [check for check in self.checks if not check.passed]

    @property
    def is_blocked(self) -> bool:
        return any(check.severity == "blocker" for check in self.failed)

    @property
    def verdict(self) -> str:
        if self.is_blocked:
            return "not_ready"
        return "train_with_caution" if self.failed else "ready_for_training"

    def summary(self) -> str:
        lines = []
        for check in self.checks:
            if check.skipped:
                lines.append(f"{check.status} {check.id}: {check.skipped}")
            elif not check.passed:
                lines.append(f"{check.status} {check.id}")
                lines += (f"    {line}" for line in check.example_lines(limit=3))
        passed = sum(check.status == "passed" for check in self.checks)
        lines.append(f"{self.verdict}: {passed} of {len(self.checks)} checks passed.")
        return "\n".join(lines)

    def write(self, folder: Path, formats: Collection[str] = FORMATS) -> None:
        report = {"format_version": FORMAT_VERSION, "verdict": self.verdict, **asdict(self)}
        write_reports(folder / "validation_report", report, self._markdown(), formats)

    def _markdown(self) -> str:
        size = asdict(self.dataset)
        splits, labels = size.pop("splits"), size.pop("labels")
        rows = (
            [c.id, c.severity, c.status, c.skipped or c.description.replace("`", "")]
            for c in self.checks
        )
        parts = [
            "# Selector v1 validation",
            f"Verdict: **{self.verdict}**",
            table([key.replace("_", " ") for key in size], [size.values()]),
            table(["Check", "Severity", "Result", "What must hold"], rows),
        ]
        for check in self.failed:
            parts.append(f"## {check.id}")
            parts.append("\n".join(f"- {escape(line)}" for line in check.example_lines()))
        parts.append("## Rows")
        parts.append(table(["Split", "Rows"], splits.items()))
        parts.append(table(["Label", "Rows"], labels.items()))
        return "\n\n".join(parts) + "\n"
