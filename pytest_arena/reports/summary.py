"""A report in a few lines, for the terminal and for a CI job's summary."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pytest_arena.records import Json, Record
from pytest_arena.text import count, first_few, one_line, printable

_EXAMPLES = 3
_MAX_LABELS = 12
_FAILURES = ("wrong", "invalid", "error", "warning")
_MARKDOWN_SYNTAX = re.compile(r"([\\`*\[\]<>|&~$@#]|(?<!\w)_|_(?!\w))")
_ALSO_SPENT = {
    "abandoned": "attempts that erred or were stopped midway",
    "pending": "answers that are kept, and yet to be scored",
    "skipped": "samples that were then skipped",
}


class Line(NamedTuple):
    topic: str
    text: str
    tone: Literal["", "good", "bad", "warning"] = ""


def two_columns(line: Line) -> str:
    return f"{line.topic:<10} {line.text}".rstrip()


@dataclass(frozen=True)
class Summary:
    report: Json
    #: As in `report.json`, where a domain's own keys win over ours.
    published: Json
    #: The score and what qualifies it.
    findings: list[Line]
    #: Precision and recall per label, under a row of headings.
    table: list[tuple[str, ...]]
    #: The first few samples that did not pass.
    examples: list[Line]
    #: What it cost, and the gate.
    closing: list[Line]

    def lines(self) -> list[Line]:
        """As plain text in two columns."""
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        table = [
            Line("", "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]))
            for row in self.table
        ]
        blocks = [block for block in (self.findings, table, self.examples, self.closing) if block]
        return [line for block in blocks for line in (Line("", ""), *block)][1:]

    def markdown(self) -> str:
        def bullets(lines: list[Line]) -> list[str]:
            return [
                f"- **{n.topic}** {_escaped(n.text)}" if n.topic else f"  - {_escaped(n.text)}"
                for n in lines
            ]

        rows = ["| " + " | ".join(map(_escaped, row)) + " |" for row in self.table]
        table = [rows[0], "|---|---:|---:|---:|", *rows[1:]] if rows else []
        title = [f"### {_escaped(self.report['suite'])}"]
        blocks = (title, bullets(self.findings + self.closing), table, bullets(self.examples))
        return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def build_summary(
    report: Json,
    published: Json,
    records: Sequence[Record],
    highlights: Sequence[str],
    *,
    interval: bool,
) -> Summary:
    findings = [_score(report, interval), _counts(report, records)]
    if part := report.get("partial"):
        findings.append(Line("partial", f"this is about {part}", "warning"))
    findings += [Line("", printable(text)) for text in highlights]
    findings += _by_option(report)
    if report["dataset"]["demo"]:
        findings.append(Line("demo", report["dataset"].get("note", "demo data"), "warning"))
    findings += [Line("caution", text, "warning") for text in report.get("cautions", ())]
    closing = _usage(report["usage"])
    if source := report["run"].get("answers"):
        closing.append(Line("answers", f"from {source}, so the agent's usage was paid for there"))
    if not report["complete"] and not report.get("stopped_early"):
        why = f": {report['stopped']}" if "stopped" in report else ""
        closing.append(Line("incomplete", f"{report['counts']['not_run']:,} not run{why}", "bad"))
    if gate := report.get("gate"):
        word, tone = ("passed", "good") if gate["passed"] else ("FAILED", "bad")
        closing.append(Line("gate", f"{word}: {gate['reason']}", tone))  # type: ignore[arg-type]
    return Summary(report, published, findings, _labels(report), _examples(records), closing)


def comparison_lines(comparison: Json, scale: float = 1.0) -> list[Line]:
    digits = _digits(scale)
    low, high = comparison["confidence_interval"]
    tones: Json = {"better": "good", "worse": "bad", "inconclusive": "warning"}
    lines = [
        Line(
            "change",
            f"{comparison['verdict']}: {comparison['delta']:+.{digits}f} "
            f"(95% interval {low:+.{digits}f} to {high:+.{digits}f}), "
            f"p = {comparison['p_value']:.4g}, {comparison['test']} test",
            tones[comparison["verdict"]],
        ),
        Line(
            "",
            f"{comparison['old_score']:.{digits}f} -> {comparison['new_score']:.{digits}f} "
            f"on {count(comparison['paired'], 'shared sample')}, which can show a change of about "
            f"{comparison['minimum_detectable_difference']:.{digits}f} or more",
        ),
    ]
    topics = {
        "fixed": "fixed",
        "broken": "broken",
        "only_in_old": "only old",
        "only_in_new": "only new",
    }
    for key, topic in topics.items():
        if ids := comparison[key]:
            lines.append(Line(topic, f"{len(ids):,}: {first_few(ids)}"))
    old, new = comparison.get("old_errors", 0), comparison.get("new_errors", 0)
    if old or new:
        errors = f"{count(old, 'error')} in the old run, {new:,} in the new"
        lines.append(Line("caution", f"{errors}. They score 0; a resume redoes them", "warning"))
    if changes := comparison.get("also_changed"):
        lines.append(
            Line("caution", f"not only the agent changed: {'; '.join(changes)}", "warning")
        )
    return lines


def _kind(record: Record) -> str:
    return "warning" if record.advisory and record.outcome != "passed" else record.outcome


def _digits(scale: float) -> int:
    return 3 if scale == 1 else 1


def _score(report: Json, interval: bool) -> Line:
    digits = _digits(report["scale"])
    if sum(report["counts"].values()) == report["counts"]["not_run"]:
        return Line("score", "none: no sample finished", "warning")
    low, high = report["confidence_interval"]
    text = f"{report[report['score_key']]:.{digits}f} {report['score_key']}"
    if interval:
        text += f" (95% interval {low:.{digits}f} to {high:.{digits}f})"
    if (guess := report.get("random_guess_accuracy", 1)) < 1:  # with one label, any guess is right
        relation = "above" if low > guess else "below" if high < guess else "within noise of"
        text += f", {relation} a random guess ({guess:.3f})"
    return Line("score", text)


def _counts(report: Json, records: Sequence[Record]) -> Line:
    counts = report["counts"]
    kinds = Counter(map(_kind, records)) + Counter({"not run": counts["not_run"]})
    parts = [
        count(kinds[kind], kind) if kind in ("error", "warning") else f"{kinds[kind]:,} {kind}"
        for kind in ("passed", *_FAILURES, "not run")
        if kinds[kind] or kind == "passed"
    ]
    text = ", ".join(parts)
    if 0 < report["independent_cases"] < sum(counts.values()) - counts["not_run"]:
        text += f"; they count as {count(report['independent_cases'], 'independent case')}"
    return Line("samples", text)


def _by_option(report: Json) -> list[Line]:
    lines = []
    if raised := report.get("exceptions"):
        kinds = first_few(f"{times:,} {name}" for name, times in raised.items())
        lines.append(Line("raised", f"{kinds}, counted as wrong answers", "warning"))
    if staged := report.get("staged"):
        text = f"{staged['scaled_score']:.3f} if the samples that were not run count as 0"
        lines.append(Line("staged", f"{text} (this is {staged['fraction']:.0%} of a full run)"))
    if repeats := report.get("repeats"):
        unstable = repeats["unstable_ids"]
        text = f"{count(len(unstable), 'sample')} unstable over {repeats['count']} repeats"
        lines.append(Line("repeats", f"{text}: {first_few(unstable)}" if unstable else text))
    if swap := report.get("swap"):
        order = "{consistency:.0%} consistent; first position chosen {first_position_rate:.0%}"
        length = "{judge_longer_rate:.0%} by the agent, {human_longer_rate:.0%} by the labels"
        lines.append(Line("swap", f"{order.format_map(swap)} of the time"))
        lines.append(Line("", f"longer answer chosen {length.format_map(swap)}"))
    if comparison := report.get("comparison"):
        lines += comparison_lines(comparison, report["scale"])
    if changes := report["agent"].get("changed_on_resume"):
        lines.append(
            Line("mixed", f"resumed after a change in the {first_few(changes)}", "warning")
        )
    return lines


def _labels(report: Json) -> list[tuple[str, ...]]:
    labels = report.get("accuracy_by_ground_truth", {})
    rows: list[tuple[str, ...]] = [
        (
            one_line(label, 30),
            f"{n['precision']:.3f}",
            f"{n['recall']:.3f}",
            f"{n['correct']}/{n['total']}",
        )
        for label, n in sorted(labels.items(), key=lambda entry: -entry[1]["total"])[:_MAX_LABELS]
    ]
    if len(labels) > _MAX_LABELS:
        rows.append((f"and {len(labels) - _MAX_LABELS:,} more", "", "", ""))
    return [("label", "precision", "recall", "right"), *rows] if rows else []


def _examples(records: Sequence[Record]) -> list[Line]:
    lines = []
    for kind in _FAILURES:
        found = [record for record in records if _kind(record) == kind]
        for position, record in enumerate(found[:_EXAMPLES]):
            reason = one_line(record.message.partition("\n")[0], 160)
            text = f"[{record.trial.name}] {reason}"
            lines.append(Line("" if position else kind, text, "bad" if kind == "error" else ""))
        if len(found) > _EXAMPLES:
            lines.append(Line("", f"and {len(found) - _EXAMPLES:,} more"))
    return lines


def _usage(usage: Json) -> list[Line]:
    lines = []
    for key, purpose in _ALSO_SPENT.items():
        if spent := usage.get(key):
            cost = f", ${spent['cost']:.4f}" if spent["cost"] else ""
            lines.append(Line("also spent", f"{count(spent['calls'], 'call')}{cost} on {purpose}"))
    if not usage["calls"] and not usage["cached_calls"]:
        return lines
    parts = [count(usage["calls"], "call")]
    if usage["cached_calls"]:
        parts.append(f"{usage['cached_calls']:,} more from the cache")
    if usage["tokens"]:
        parts.append(count(usage["tokens"], "token"))
    if usage["tokens"] or usage["cost"]:
        parts.append("cost unknown" if usage["cost"] is None else f"${usage['cost']:.4f}")
    parts.append(f"median {usage['latency']['p50']:.2f} s a sample")
    return [Line("usage", ", ".join(parts)), *lines]


def _escaped(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\1", text)
