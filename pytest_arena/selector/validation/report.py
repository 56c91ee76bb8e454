"""Running every check, and writing down the verdict."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_arena.core.files import display_path
from pytest_arena.core.records import Json
from pytest_arena.selector.markdown import FORMATS, escape, table, write_reports
from pytest_arena.selector.validation import (
    consistency,
    derivation,
    leakage,
    pairs,
    safety,
    schema,
    separation,
    sizes,
    stability,
)
from pytest_arena.selector.validation.dataset import Dataset, Finding
from pytest_arena.selector.vocabulary import FORMAT_VERSION, LABELS, SPLITS

MAX_EXAMPLES = 10


class Check(NamedTuple):
    """The function's name is the check's id, and its docstring says what must hold."""

    find: Callable[[Dataset], Iterator[Finding]]
    severity: Literal["blocker", "warning"]
    #: The option without which there is nothing to check.
    needs: str = ""

    @property
    def id(self) -> str:
        return self.find.__name__

    @property
    def description(self) -> str:
        return self.find.__doc__ or ""


CHECKS = (
    Check(leakage.no_leakage, "blocker"),
    Check(separation.families_within_one_split, "blocker"),
    Check(safety.hard_invariants_possible, "blocker", "--targets"),
    Check(safety.quarantine_not_model_visible, "blocker"),
    Check(safety.resolved_not_active, "blocker"),
    Check(safety.superseded_not_model_visible, "blocker"),
    Check(schema.utilities_present, "blocker"),
    Check(schema.visibility_known, "blocker", "--targets"),
    Check(schema.schema_valid, "blocker"),
    Check(schema.values_possible, "blocker"),
    Check(consistency.files_consistent, "blocker"),
    Check(pairs.pairs_consistent, "blocker", "--pairwise-targets"),
    Check(derivation.digests_match, "blocker", "--suite"),
    Check(derivation.splits_match_suite, "blocker", "--splits"),
    Check(derivation.rows_match_suite, "blocker", "--suite"),
    Check(sizes.required_state_fits, "warning"),
    Check(sizes.min_families, "warning", "--min-families"),
    Check(sizes.min_fixtures, "warning"),
    Check(sizes.min_rows, "warning"),
    Check(sizes.split_sizes, "warning"),
    Check(sizes.effective_size, "warning"),
    Check(sizes.label_distribution, "warning"),
    Check(sizes.group_coverage, "warning"),
    Check(stability.feature_stability, "warning"),
    Check(stability.feature_drift, "warning"),
    Check(separation.no_near_duplicates, "warning"),
    Check(stability.labels_survive_rewording, "warning"),
    Check(leakage.no_shortcut_feature, "warning"),
    Check(leakage.no_free_text, "warning"),
)


def verdict(checks: Iterable[Json]) -> str:
    failed = {check["severity"] for check in checks if not check["passed"]}
    if "blocker" in failed:
        return "not_ready"
    return "train_with_caution" if failed else "ready_for_training"


def validate(data: Dataset, relative_to: Path | None = None) -> Json:
    """The content of `validation_report.json`. Files are named as the user would type them."""
    given = {
        "--targets": data.files.targets,
        "--pairwise-targets": data.files.pairs,
        "--min-families": data.min_families,
        "--suite": data.suite_dir,
        "--splits": data.splits,
    }
    checks = []
    for check in CHECKS:
        skipped = bool(check.needs) and given[check.needs] is None
        findings = [] if skipped else list(check.find(data))
        checks.append(
            {
                "id": check.id,
                "severity": check.severity,
                "passed": not findings,
                "count": len(findings),
                "examples": [_example(finding, relative_to) for finding in _spread(findings)],
                "description": check.description,
                "skipped": f"needs {check.needs}" if skipped else None,
            }
        )
    about = {"format_version": FORMAT_VERSION, "verdict": verdict(checks)}
    return about | {"dataset": _describe(data), "checks": checks}


def _spread(findings: list[Finding]) -> list[Finding]:
    """The first findings, with the files taking turns so that none crowds out another."""
    seen: Counter[Path] = Counter()
    turns = []
    for finding in findings:
        seen[finding.file] += 1
        turns.append(seen[finding.file])
    first = sorted(range(len(findings)), key=turns.__getitem__)[:MAX_EXAMPLES]
    return [findings[index] for index in sorted(first)]


def _example(finding: Finding, relative_to: Path | None) -> Json:
    file = os.path.relpath(finding.file, relative_to) if relative_to else display_path(finding.file)
    return {"file": file, "line": finding.line, "message": finding.message}


def _describe(data: Dataset) -> Json:
    splits = Counter(row.name("split") for row in data.rows)
    labels = Counter(row.name("label") for row in data.rows)
    return {
        "rows": len(data.rows),
        "fixtures": len(data.fixtures),
        "families": len(data.families),
        "independent_cases": round(sizes.independent_cases(data), 1),
        "targets": len(data.targets),
        "pairs": len(data.pairs),
        "splits": {name: splits[name] for name in SPLITS},
        "labels": {name: labels[name] for name in LABELS},
    }


def example_lines(check: Json, limit: int = MAX_EXAMPLES) -> list[str]:
    lines = [f"{e['file']}:{e['line']}: {e['message']}" for e in check["examples"][:limit]]
    more = check["count"] - len(lines)
    return lines + [f"and {more:,} more"] * (more > 0)


def status(check: Json) -> str:
    if check["skipped"]:
        return "skipped"
    return (
        "passed"
        if check["passed"]
        else {"blocker": "BLOCKED", "warning": "warning"}[check["severity"]]
    )


def summary(report: Json) -> str:
    lines = []
    for check in report["checks"]:
        if check["skipped"]:
            lines.append(f"skipped {check['id']}: {check['skipped']}")
        elif not check["passed"]:
            lines.append(f"{status(check)} {check['id']}")
            lines += (f"    {line}" for line in example_lines(check, 3))
    passed = sum(status(check) == "passed" for check in report["checks"])
    lines.append(f"{report['verdict']}: {passed} of {len(report['checks'])} checks passed.")
    return "\n".join(lines)


def write_report(report: Json, out: Path, formats: Collection[str] = FORMATS) -> None:
    write_reports(out / "validation_report", report, _markdown, formats)


def _markdown(report: Json) -> str:
    about, checks = report["dataset"], report["checks"]
    totals = {key.replace("_", " "): n for key, n in about.items() if not isinstance(n, dict)}
    rows = (
        [c["id"], c["severity"], status(c), c["skipped"] or c["description"].replace("`", "")]
        for c in checks
    )
    parts = [
        "# Selector v1 validation",
        f"Verdict: **{report['verdict']}**",
        table(list(totals), [totals.values()]),
        table(["Check", "Severity", "Result", "What must hold"], rows),
    ]
    for check in checks:
        if not check["passed"]:
            parts.append(f"## {check['id']}")
            parts.append("\n".join(f"- {escape(line)}" for line in example_lines(check)))
    parts.append("## Rows")
    parts.append(table(["Split", "Rows"], about["splits"].items()))
    parts.append(table(["Label", "Rows"], about["labels"].items()))
    return "\n\n".join(parts) + "\n"
