"""A report in a few lines, for the terminal and for summary.md."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from pytest_arena.analysis.notices import Notice, notices_of
from pytest_arena.analysis.report import Board, Change, Report, Verdict
from pytest_arena.analysis.usage import ALSO_SPENT
from pytest_arena.core.records import Json, Record
from pytest_arena.core.roles import ACCOUNTS, MAIN, title_of
from pytest_arena.core.text import count, first_few, one_line, printable
from pytest_arena.domains.registry import CASES
from pytest_arena.render.tables import Table, digits_for, tables_of
from pytest_arena.store.run import Run

_EXAMPLES = 3
_FAILURES = ("wrong", "invalid", "error", "warning")

_ENDINGS = {"user": "by the user", "agent": "by the agent", "max_turns": "at max_turns"}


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


def notice_lines(notices: Iterable[Notice]) -> list[Line]:
    return [Line(topic, printable(text), tone) for topic, text, tone in notices]


class Summary(Struct, frozen=True):
    report: Report | Board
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


class Published(NamedTuple):
    run: Run
    report: Report
    summary: Summary


def build_summary(
    report: Report, records: Sequence[Record], highlights: Sequence[str], *, interval: bool
) -> Summary:
    findings = [*_scores(report, interval), _counts(report)]
    if report.endings:
        ended = (f"{times:,} {_ENDINGS[name]}" for name, times in report.endings.items())
        findings.append(Line("endings", ", ".join(ended)))
    findings += [Line("", printable(text)) for text in highlights]
    if isinstance(kappa := report.figures.get("kappa"), float):
        findings.append(Line("kappa", f"{kappa:.3f}, where guessing gets 0 and a perfect agent 1"))
    findings += _by_option(report)
    if not report.run.picked_by_results:
        for name, found in report.versus.items():
            findings += _versus(name, found)
    for name, share in report.agreements.items():
        findings.append(
            Line("panel", f"{one_line(name)}: unanimous on {share:.0%} of its questions")
        )
    for name, found in report.calibration.items():
        findings += calibration_lines(name, found) if name != report.corrected_by else ()
    notices = notice_lines(notices_of(report))
    findings += [line for line in notices if line.tone != "bad"]
    closing = [line for role in ACCOUNTS for line in _usage(role, report)]
    if source := report.run.answers:
        closing.append(Line("answers", f"from {source}, so the agent's usage was paid for there"))
    closing += [line for line in notices if line.tone == "bad"]
    # What keeps all the gates from passing, such as errors, is said once.
    closing += dict.fromkeys(map(gate_line, report.gates))
    if report.leaves_gates:
        closing.append(Line("gate", "left to `arena merge`, since this is a shard", "warning"))
    return Summary(report, findings, tables_of(report), _examples(records, report.domain), closing)


def gate_line(gate: Verdict) -> Line:
    reason = printable(gate.reason)
    if gate.passed is None:
        return Line("gate", reason, "warning")
    if gate.passed:
        return Line("gate", f"passed: {reason}", "good")
    return Line("gate", f"FAILED: {reason}", "bad")


def comparison_lines(comparison: Change, scale: float = 1.0) -> list[Line]:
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
    if (low > 0 or high < 0) == (comparison["verdict"] == "inconclusive"):
        holds = "takes in" if low <= 0 <= high else "leaves out"
        lines.append(Line("", f"the interval {holds} 0, but it is the test that decides"))
    listed = {
        "fixed": comparison["fixed"],
        "broken": comparison["broken"],
        "only old": comparison["only_in_old"],
        "only new": comparison["only_in_new"],
    }
    lines += [
        Line(topic, f"{len(ids):,}: {first_few(ids)}") for topic, ids in listed.items() if ids
    ]
    if cost := comparison.get("cost"):
        lines.append(Line("cost", f"{_old_and_new(cost, '${:.4f}')} (in all)"))
    if latency := comparison.get("latency_p95"):
        lines.append(Line("latency", f"{_old_and_new(latency, '{:.2f} s')} (p95)"))
    return lines


def calibration_lines(name: str, found: Json) -> list[Line]:
    low, high = found["confidence_interval"]
    members = found.get("members", {})
    who = "the panel" if members else "the judge"
    rates = {
        "passes {:.0%} of what they pass": found["true_positive_rate"],
        "fails {:.0%} of what they fail": found["true_negative_rate"],
    }
    worth, labels = found["labels_worth"], count(found["labelled"], "label")
    texts = [
        f"{who} agrees with {found['agreement']:.0%} of {labels}{_kappa(found)}, and was worth "
        f"{f'{worth:,}' if worth else 'no'} more",
        "it " + ", and ".join(text.format(v) for text, v in rates.items() if v is not None),
    ]
    texts += [
        f"alone, {one_line(name)} agrees with {each['agreement']:.0%}{_kappa(each)}"
        for name, each in sorted(members.items(), key=lambda member: -member[1]["agreement"])
    ]
    corrected = (
        f"{one_line(name)}: {found['corrected_score']:.3f} by the human labels' standard "
        f"(95% interval {low:.3f} to {high:.3f}), where {who} gave {found['judge_score']:.3f}"
    )
    return [
        Line("corrected", corrected),
        *(Line("", text) for text in texts),
        *(Line("caution", printable(text), "warning") for text in found["cautions"]),
    ]


def _kappa(found: Json) -> str:
    return "" if found["kappa"] is None else f" (kappa {found['kappa']:z.2f})"


def _old_and_new(sides: Mapping[str, float | None], form: str) -> str:
    return " -> ".join(
        "unknown" if value is None else form.format(value) for value in sides.values()
    )


def _scores(report: Report, interval: bool) -> list[Line]:
    """A corrected score comes first."""
    own = _score(report, interval)
    if (name := report.corrected_by) is None:
        return [own]
    corrected, *about = calibration_lines(name, report.calibration[name])
    judged = Line("as judged", f"{own.text}, which gates and comparisons use")
    return [corrected._replace(topic="score"), *about, judged]


def _score(report: Report, interval: bool) -> Line:
    if not report.finished:
        return Line("score", "none: no sample finished", "warning")
    (low, high), digits = report.confidence_interval, digits_for(report.scale)
    text = f"{report.score:.{digits}f} {report.score_key}".removesuffix(" score")
    if interval:
        text += f" (95% interval {low:.{digits}f} to {high:.{digits}f})"
    guess = report.figures.get("random_guess_accuracy", 1)
    if guess < 1:  # with one label, any guess is right
        relation = _relation(report.confidence_interval, guess, "above", "below")
        text += f", {relation} a random guess ({guess:.3f})"
    return Line("score", text)


def _relation(interval: Sequence[float], mark: float, above: str, below: str) -> str:
    low, high = interval
    if low <= mark <= high:
        return "within noise of"
    return above if low > mark else below


def _counts(report: Report) -> Line:
    parts = [f"{report.kinds['passed']:,} passed"]
    for kind in (*_FAILURES, "not_run"):
        if number := report.kinds[kind]:
            is_noun = kind in ("error", "warning")
            parts.append(count(number, kind) if is_noun else f"{number:,} {kind.replace('_', ' ')}")
    text = ", ".join(parts)
    if 0 < report.independent_cases < report.finished:
        text += f"; they count as {count(report.independent_cases, 'independent case')}"
    return Line("samples", text)


def _by_option(report: Report) -> list[Line]:
    lines = []
    if repeats := report.repeats:
        unstable = repeats["unstable_ids"]
        text = f"{count(len(unstable), 'sample')} unstable over {repeats['count']} repeats"
        lines.append(Line("repeats", f"{text}: {first_few(unstable)}" if unstable else text))
    if swap := report.swap:
        order = "{consistency:.0%} consistent; first position chosen {first_position_rate:.0%}"
        length = "{judge_longer_rate:.0%} by the agent, {human_longer_rate:.0%} by the labels"
        lines.append(Line("swap", f"{order.format_map(swap)} of the time"))
        lines.append(Line("", f"longer answer chosen {length.format_map(swap)}"))
    if report.comparison:
        if report.run.baseline:
            lines.append(Line("baseline", printable(report.run.baseline)))
        lines += comparison_lines(report.comparison, report.scale)
    return lines


def _versus(name: str, found: Json) -> list[Line]:
    if not found["pairs"]:
        return []
    low, high = found["confidence_interval"]
    relation = _relation((low, high), 0.5, "better than", "worse than")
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


def _examples(records: Sequence[Record], domain: str) -> list[Line]:
    lines = []
    for kind in _FAILURES:
        found = [record for record in records if record.kind == kind]
        for position, record in enumerate(found[:_EXAMPLES]):
            reason = one_line(record.message.partition("\n")[0], 160)
            trial = record.trial
            name = one_line(trial.sample_id) + trial.suffix if domain == CASES else trial.name
            text = f"[{name}] {reason}"
            lines.append(Line("" if position else kind, text, "bad" if kind == "error" else ""))
        if len(found) > _EXAMPLES:
            lines.append(Line("", f"and {len(found) - _EXAMPLES:,} more"))
    return lines


def cost_in(usage: Json) -> str:
    if "known_cost" in usage:
        return f"${usage['known_cost']:.4f} or more"
    return "cost unknown" if usage["cost"] is None else f"${usage['cost']:.4f}"


def _usage(role: str, report: Report) -> list[Line]:
    if (usage := report.accounts.get(ACCOUNTS[role])) is None:
        return []
    lines = []
    topic, whose, unit = "usage", "", "sample"
    if role != MAIN:
        topic, whose, unit = title_of(role), f" of the {title_of(role)}", "call"
    for key, purpose in ALSO_SPENT.items():
        if spent := usage.get(key):
            cost = f", {cost_in(spent)}" if spent["cost"] or "known_cost" in spent else ""
            calls = count(spent["calls"], "call") + whose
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
    parts.append(f"median {usage['latency']['p50']:.2f} s a {unit}")
    return [Line(topic, ", ".join(parts)), *lines]
