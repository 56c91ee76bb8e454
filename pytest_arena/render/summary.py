"""A report in a few lines, for the terminal and for summary.md."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pytest_arena.analysis.gates import leaves_gates
from pytest_arena.core.records import Json, Record
from pytest_arena.core.text import count, first_few, one_line, printable
from pytest_arena.render.tables import Table, digits_for, tables_of

_EXAMPLES = 3
_FAILURES = ("wrong", "invalid", "error", "warning")
ALSO_SPENT = {
    "abandoned": "attempts that erred or were stopped midway",
    "pending": "answers that are kept, and yet to be scored",
    "skipped": "samples that were then skipped",
    "baseline": "scoring the baseline again",
    "unclaimed": "requests that no trial can claim",
}


class Line(NamedTuple):
    topic: str
    text: str
    tone: Literal["", "good", "bad", "warning"] = ""


def two_columns(line: Line) -> str:
    return f"{line.topic:<10} {line.text}".rstrip()


def aligned(table: Table) -> list[Line]:
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    rows = (
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table
    )
    return [Line("", row) for row in rows]


@dataclass(frozen=True)
class Summary:
    report: Json
    #: As in `report.json`, where a domain's own keys win over ours.
    published: Json
    #: The score and what qualifies it.
    findings: list[Line]
    #: Metrics, slices and labels, each under a row of headings.
    tables: list[Table]
    #: The first few samples that did not pass.
    examples: list[Line]
    #: What it cost, and the gate.
    closing: list[Line]

    def lines(self) -> list[Line]:
        """As plain text in two columns."""
        parts = (self.findings, *map(aligned, self.tables), self.examples, self.closing)
        blocks = [block for block in parts if block]
        return [line for block in blocks for line in (Line("", ""), *block)][1:]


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
    if isinstance(kappa := report.get("kappa"), float):
        findings.append(Line("kappa", f"{kappa:.3f}, where guessing gets 0 and a perfect agent 1"))
    findings += _by_option(report)
    if not report["run"].get("picked_by_results"):
        for name, found in report.get("versus", {}).items():
            findings += _versus(name, found)
    for name, found in report.get("calibration", {}).items():
        findings += calibration_lines(name, found)
    if report["dataset"]["demo"]:
        findings.append(Line("demo", report["dataset"].get("note", "demo data"), "warning"))
    findings += [Line("caution", text, "warning") for text in report.get("cautions", ())]
    findings += _scorer_errors(report, records)
    closing = [*_usage("usage", report["usage"]), *_usage("judge", report["judge_usage"])]
    if source := report["run"].get("answers"):
        closing.append(Line("answers", f"from {source}, so the agent's usage was paid for there"))
    if not report["complete"] and not report.get("stopped_early"):
        why = f": {report['stopped']}" if "stopped" in report else ""
        closing.append(Line("incomplete", f"{report['counts']['not_run']:,} not run{why}", "bad"))
    # What keeps all the gates from passing, such as errors, is said once.
    closing += dict.fromkeys(map(gate_line, report["gates"]))
    if leaves_gates(report):
        closing.append(Line("gate", "left to `arena merge`, since this is a shard", "warning"))
    return Summary(report, published, findings, tables_of(report), _examples(records), closing)


def gate_line(gate: Json) -> Line:
    reason = printable(gate["reason"])
    if gate["passed"] is None:
        return Line("gate", reason, "warning")
    if gate["passed"]:
        return Line("gate", f"passed: {reason}", "good")
    return Line("gate", f"FAILED: {reason}", "bad")


def comparison_lines(comparison: Json, scale: float = 1.0) -> list[Line]:
    digits = digits_for(scale)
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
    lines += _expenses(comparison)
    return lines + [Line(topic, text, "warning") for topic, text in remarks_on(comparison)]


def remarks_on(comparison: Json) -> Iterator[tuple[str, str]]:
    """What qualifies a comparison, each with its topic."""
    for side in comparison.get("unfinished", ()):
        yield "unfinished", f"the {side} run did not finish, so this is no verdict on it. Resume it"
    if comparison.get("stopped_early"):
        yield "caution", "a run was stopped early, which makes a difference seem surer than it is"
    old, new = comparison.get("old_errors", 0), comparison.get("new_errors", 0)
    if old or new:
        rule = "score 0" if comparison.get("errors_are_paired") else "pair with nothing"
        errors = f"{count(old, 'error')} in the old run, {new:,} in the new"
        yield "caution", f"{errors}. They {rule}; a resume redoes them"
    changes = "; ".join(comparison.get("also_changed", ()))
    if comparison.get("scored_again"):
        yield (
            "rescored",
            f"the baseline's answers were scored again, as this changed: the {changes}",
        )
    elif changes:
        yield "caution", f"not only the agent changed: {changes}"


def calibration_lines(name: str, found: Json) -> list[Line]:
    low, high = found["confidence_interval"]
    kappa = "" if found["kappa"] is None else f" (kappa {found['kappa']:.2f})"
    rates = {
        "passes {:.0%} of what they pass": found["true_positive_rate"],
        "fails {:.0%} of what they fail": found["true_negative_rate"],
    }
    worth, labels = found["labels_worth"], count(found["labelled"], "label")
    texts = [
        f"the judge agrees with {found['agreement']:.0%} of {labels}{kappa}, and was worth "
        f"{f'{worth:,}' if worth else 'no'} more",
        "it " + ", and ".join(text.format(v) for text, v in rates.items() if v is not None),
    ]
    corrected = (
        f"{one_line(name)}: {found['corrected_score']:.3f} by the human labels' standard "
        f"(95% interval {low:.3f} to {high:.3f}), where the judge gave {found['judge_score']:.3f}"
    )
    return [
        Line("corrected", corrected),
        *(Line("", text) for text in texts),
        *(Line("caution", printable(text), "warning") for text in found["cautions"]),
    ]


def _expenses(comparison: Json) -> list[Line]:
    lines = []
    forms = (("cost", "cost", "${:.4f}", "in all"), ("latency", "latency_p95", "{:.2f} s", "p95"))
    for topic, key, form, about in forms:
        if sides := comparison.get(key):
            old, new = ("unknown" if v is None else form.format(v) for v in sides.values())
            lines.append(Line(topic, f"{old} -> {new} ({about})"))
    return lines


def _score(report: Json, interval: bool) -> Line:
    digits = digits_for(report["scale"])
    if sum(report["counts"].values()) == report["counts"]["not_run"]:
        return Line("score", "none: no sample finished", "warning")
    low, high = report["confidence_interval"]
    text = f"{report[report['score_key']]:.{digits}f} {report['score_key']}".removesuffix(" score")
    if interval:
        text += f" (95% interval {low:.{digits}f} to {high:.{digits}f})"
    if (guess := report.get("random_guess_accuracy", 1)) < 1:  # with one label, any guess is right
        relation = "above" if low > guess else "below" if high < guess else "within noise of"
        text += f", {relation} a random guess ({guess:.3f})"
    return Line("score", text)


def _counts(report: Json, records: Sequence[Record]) -> Line:
    counts = report["counts"]
    kinds = Counter(r.kind for r in records) + Counter({"not run": counts["not_run"]})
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
        if path := report["run"].get("baseline"):
            lines.append(Line("baseline", printable(path)))
        lines += comparison_lines(comparison, report["scale"])
    if changes := report["agent"].get("changed_on_resume"):
        lines.append(
            Line("mixed", f"resumed after a change in the {first_few(changes)}", "warning")
        )
    return lines


def _versus(name: str, found: Json) -> list[Line]:
    if not found["pairs"]:
        return []
    low, high = found["confidence_interval"]
    relation = "better than" if low > 0.5 else "worse than" if high < 0.5 else "within noise of"
    if errors := found["errors"]:  # a judge that is down must not make an agent "worse"
        relation = f"{count(errors, 'error')} counted as lost against"
    texts = [
        f"{one_line(name)}: {relation} {printable(found['against'])}, with a win rate of "
        f"{found['win_rate']:.3f} (95% interval {low:.3f} to {high:.3f})",
        "{wins:,} won, {ties:,} tied, {losses:,} lost; the judge kept its verdict in both orders "
        "on {consistent:,} of {pairs:,} ({consistency:.0%})".format_map(found),
    ]
    rates = {"first": found["first_position_rate"], "longer": found["longer_rate"]}
    if leanings := [f"the {k} answer {v:.0%}" for k, v in rates.items() if v is not None]:
        texts.append(f"where it chose one, it chose {' and '.join(leanings)} of the time")
    return [Line("versus", texts[0]), *(Line("", text) for text in texts[1:])]


def _scorer_errors(report: Json, records: Sequence[Record]) -> list[Line]:
    """Those that made no trial an error, and so are not among the examples."""
    lines = []
    for name in (name for name in report.get("scorers", ()) if report["metrics"][name]["errors"]):
        scores = (r.scores.get(name) for r in records if r.scores and r.outcome != "error")
        if failed := [score for score in scores if score is not None and score.error]:
            cause = one_line(failed[0].reason.partition("\n")[0], 160)
            text = f"the scorer {one_line(name)} failed {count(len(failed), 'time')}: {cause}"
            lines.append(Line("caution", text, "warning"))
    return lines


def _examples(records: Sequence[Record]) -> list[Line]:
    lines = []
    for kind in _FAILURES:
        found = [record for record in records if record.kind == kind]
        for position, record in enumerate(found[:_EXAMPLES]):
            reason = one_line(record.message.partition("\n")[0], 160)
            text = f"[{record.trial.name}] {reason}"
            lines.append(Line("" if position else kind, text, "bad" if kind == "error" else ""))
        if len(found) > _EXAMPLES:
            lines.append(Line("", f"and {len(found) - _EXAMPLES:,} more"))
    return lines


def cost_in(usage: Json) -> str:
    if "known_cost" in usage:
        return f"${usage['known_cost']:.4f} or more"
    return "cost unknown" if usage["cost"] is None else f"${usage['cost']:.4f}"


def _usage(topic: str, usage: Json) -> list[Line]:
    lines = []
    for key, purpose in ALSO_SPENT.items():
        if spent := usage.get(key):
            cost = f", {cost_in(spent)}" if spent["cost"] or "known_cost" in spent else ""
            calls = count(spent["calls"], "call") + " of the judge" * (topic == "judge")
            lines.append(Line("also spent", f"{calls}{cost} on {purpose}"))
    if not (usage["calls"] or usage["cached_calls"] or usage.get("shared_calls")):
        return lines
    parts = [count(usage["calls"], "call")]
    if usage["cached_calls"]:
        parts.append(f"{usage['cached_calls']:,} more from the cache")
    if shared := usage.get("shared_calls"):
        parts.append(f"{shared:,} more shared with another test")
    if usage["tokens"]:
        parts.append(count(usage["tokens"], "token"))
    if usage["tokens"] or usage["cost"] or "known_cost" in usage:
        parts.append(cost_in(usage))
    parts.append(
        f"median {usage['latency']['p50']:.2f} s a {'call' if topic == 'judge' else 'sample'}"
    )
    return [Line(topic, ", ".join(parts)), *lines]
