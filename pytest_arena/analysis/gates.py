"""Whether a run passes each of its gates."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from msgspec import Struct

from pytest_arena.analysis.comparison import Comparison, Subject
from pytest_arena.analysis.early_stop import early_stop_of
from pytest_arena.analysis.metrics import (
    faults_of,
    highest_value_of,
    observations,
    scale_of,
    value_of,
)
from pytest_arena.analysis.report import Report, Verdict
from pytest_arena.analysis.selection import omissions
from pytest_arena.core.gates import BASELINE, COST, EXPENSES, MIN_SCORE, is_on_whole_score
from pytest_arena.core.records import Record, Sample
from pytest_arena.core.settings import Gate
from pytest_arena.core.text import count, first_few
from pytest_arena.data.slices import is_in
from pytest_arena.store.header import Header
from pytest_arena.store.run import Run

ROUNDING = 1e-9
#: A fall of the whole score by more than this share of its scale fails, whatever its p-value.
COLLAPSE = 0.25
#: The largest share of a run that may have nothing in its baseline to pair with.
MOST_UNPAIRED = 0.2

#: Whether something holds, or None if that is undecided, and a clause that says so.
Finding = tuple[bool | None, str]


def judge_gates(
    report: Report,
    run: Run,
    records: Sequence[Record],
    comparison: Comparison | None,
    *,
    must_all_pass: bool,
) -> None:
    """Give the report its verdicts. A shard leaves them to the merge."""
    header, early, not_run = run.header, early_stop_of(run), report.counts["not_run"]
    decided: Finding | None = None
    if run.dropped:
        decided = None, "undecided, since a race dropped it"
    elif early and early.verdict is not None:
        decided = early.verdict, early.reason
    if early or run.dropped:
        report.stopped_early = decided is not None and not report.complete
    results = Results(header, run.samples, records, comparison, not_run, decided, run.advised_on())
    updates_baseline = header.rules.update_baseline and not header.selection.by_results
    gates: dict[str, list[Finding]] = {}
    if shard := header.shard:
        is_gated = bool(header.due_gates or updates_baseline)
        report.shard = {"index": shard.index, "count": shard.count, "gated": is_gated}
    else:
        gates = {gate.name: results.findings(gate) for gate in header.due_gates}
        if gates and must_all_pass:
            if blocking := [r.sample_id for r in records if r.kind not in ("passed", "warning")]:
                gates["all must pass"] = [(False, f"no score makes up for {first_few(blocking)}")]
        elif not (gates or records) and any(r.outcome == "skipped" for r in run.records.values()):
            gates["scored"] = [(False, "no sample was scored")]
    if header.rules.strict and (run.skipped or omissions(run)):
        gates["strict"] = [(False, "a strict run must leave nothing out")]
    if updates_baseline and not shard:
        gates[BASELINE] = results.obstacles() or [_as_new_baseline(report, run, gates)]
    report.gates = [conjunction(each, name, report.partial) for name, each in gates.items()]
    if gates:
        report.gate = conjunction(list(chain(*gates.values())), "", report.partial)


def _as_new_baseline(report: Report, run: Run, gates: Mapping[str, list[Finding]]) -> Finding:
    """A file can take some of the samples, if they were picked on purpose, and keep the rest."""
    is_file = run.header.rules.writes_file
    if omissions(run) if is_file else report.partial:
        return False, "a new baseline needs all the samples"
    if is_file and (errors := report.counts["error"]):
        return False, f"a new baseline needs every answer, so resume its {count(errors, 'error')}"
    if not all(holds for holds, _ in chain(*gates.values())):
        return False, "a run that fails a gate does not become the baseline"
    # The file is written later, and only if the other entries are fit too.
    return True, f"this run is {'fit to be ' if is_file else ''}the new baseline"


def largest_fall(gate: Gate, header: Header) -> float | None:
    """The most that a gate lets the score fall if that is not significant. None: any amount.

    A slice, or what -k picked, may be too small for any such limit.
    """
    if not is_on_whole_score(gate) or header.selection.left_out:
        return None
    allowed = (each.max_drop or 0.0 for each in header.gates if is_on_whole_score(each))
    return max([COLLAPSE * header.scale, *allowed])


def conjunction(findings: Sequence[Finding], name: str = "", part: str = "") -> Verdict:
    """A failure names only what failed. `part` is what the run covers, if it is not all."""
    found = {holds for holds, _ in findings}
    passed = next((state for state in (False, None) if state in found), True)
    reason = "; ".join(dict.fromkeys(reason for holds, reason in findings if holds == passed))
    return Verdict(passed, f"{reason}, on {part}" if part else reason, name)


class Results(Struct, frozen=True):
    """What a gate is held against."""

    header: Header
    samples: Mapping[str, Sample]
    records: Sequence[Record]
    comparison: Comparison | None
    not_run: int
    #: What early stopping found, if it decided, or that a race left the gates open.
    decided_early: Finding | None
    #: Skipped trials, which count for their advisory scorers.
    advised_on: Sequence[Record] = ()

    def obstacles(self) -> list[Finding]:
        """What keeps any gate from being judged."""
        most = self.header.rules.max_errors
        if (errors := sum(record.outcome == "error" for record in self.records)) > most:
            return [(False, f"{count(errors, 'error')}; max_errors is {most}")]
        if self.header.baseline and (stopped := self.header.baseline.unfinished):
            return [(False, f"the baseline is not yet scored again: {stopped}")]
        if not self.records:
            return [(False, "no sample was scored")]
        if self.not_run:
            incomplete = f"the run is incomplete: {self.not_run:,} not run"
            return [self.decided_early or (False, incomplete)]
        return []

    def findings(self, gate: Gate) -> list[Finding]:
        if obstacles := self.obstacles():
            return obstacles
        subject, most = Subject.of(gate), self.header.rules.max_errors
        records = [*self.records, *(self.advised_on if gate.metric in self.header.scorers else ())]
        part = [r for r in records if is_in(self.samples[r.sample_id], subject.slice)]
        found = observations(gate.metric, part)
        if (errors := sum(each.is_error for each in found)) > most:
            return [(False, f"{subject} has {count(errors, 'error')}; max_errors is {most}")]
        value = value_of(gate.metric, [each.value for each in found])
        highest = value if gate.max is None else highest_value_of(gate.metric, found)
        if value is None or highest is None:
            return [(False, f"{subject} is not known, since {_why_unknown(gate, part, found)}")]
        scale = scale_of(gate.metric, self.header)
        bounds = _against_bounds(gate, value * scale, highest * scale, _basis(gate, part, found))
        return [*bounds, *self._against_baseline(gate)]

    def _against_baseline(self, gate: Gate) -> Iterator[Finding]:
        if not gate.needs_baseline or self.comparison is None:
            return
        subject = Subject.of(gate)
        found, about = self.comparison.of(gate), "" if gate.name == BASELINE else f"{subject}: "
        if not found or not found["paired"]:
            yield False, f"{about}no sample is in the baseline too"
            return
        if gate.metric not in EXPENSES:
            unpaired, among = self.comparison.unpaired(gate.metric)
            if unpaired > MOST_UNPAIRED * among + ROUNDING:
                lacks = f"the baseline has no {gate.metric} for {unpaired:,} of {among:,} samples"
                yield False, f"{lacks}, and the most is {MOST_UNPAIRED:.0%}. Resume or replace it"
                return
        change = f"{about}{found['delta']:+.3g} against the baseline"
        pairs = count(found["paired"], "paired sample")
        if gate.max_drop is not None:
            less_is_better = gate.metric in (*EXPENSES, *faults_of(self.header))
            loss = found["delta"] if less_is_better else -found["delta"]
            holds = loss <= gate.max_drop + ROUNDING
            relation = "within" if holds else "beyond"
            yield holds, f"{change} is {relation} max_drop {gate.max_drop:g} ({pairs})"
        if gate.no_regression:
            holds, evidence = found["verdict"] != "worse", f"(p = {found['p_value']:.3g}, {pairs})"
            most = largest_fall(gate, self.header)
            if holds and most is not None and -found["delta"] > most + ROUNDING:
                fix = "Add cases or repeats to tell it from luck, or allow it with max_drop"
                yield False, f"{change} is a fall of over {most:g} {evidence}. {fix}"
            else:
                finding = f"{'no' if holds else 'a'} significant regression"
                yield holds, f"{change} is {finding} {evidence}"


def _against_bounds(gate: Gate, value: float, highest: float, basis: str) -> Iterator[Finding]:
    is_implied = gate.name == MIN_SCORE
    name = "the score" if is_implied else f"{Subject.of(gate)}:"
    if gate.min is not None:
        holds, key = value >= gate.min - ROUNDING, MIN_SCORE if is_implied else "min"
        relation = "meets" if holds else "is below"
        yield holds, f"{name} {value:.4g} {relation} {key} {gate.min:g} ({basis})"
    if gate.max is not None:
        holds = highest <= gate.max + ROUNDING
        relation = "within" if holds else "above"
        if highest > value:
            basis += "; errors and invalid answers count against it"
        yield holds, f"{name} {highest:.4g} is {relation} max {gate.max:g} ({basis})"


def _basis(gate: Gate, records: Sequence[Record], found: Sequence[object]) -> str:
    """On how many answers a gate rests. pass@k has one value for all the tries of a question."""
    answers = count(len(records), "answer")
    is_all = len(found) == len(records) or gate.metric.startswith(("pass@", "pass^"))
    return answers if is_all else f"{len(found):,} of {answers}"


def _why_unknown(gate: Gate, records: Sequence[Record], found: Sequence[object]) -> str:
    if not records:
        return "no such sample was scored"
    if found and not any(record.outcome in ("passed", "wrong") for record in records):
        return "every answer was invalid or an error"
    if found and gate.metric == COST:
        return "some calls have no price. Give prices, or call pytest_arena.report_usage(cost=...)"
    if gate.metric in EXPENSES:
        return "every answer came from the cache. Run without it"
    return "it applied to no sample"
