"""Whether a run passes each of its gates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_arena.analysis.comparison import Comparison, Subject
from pytest_arena.analysis.metrics import (
    COST,
    EXPENSES,
    SCORE,
    faults_of,
    highest_value_of,
    observations,
    value_of,
)
from pytest_arena.analysis.slices import is_in
from pytest_arena.core.records import Json, Record, Sample, known_fields
from pytest_arena.core.settings import Gate
from pytest_arena.core.text import count
from pytest_arena.store.pairing import is_picked_by_results

#: The names of the gates that these two settings stand for.
MIN_SCORE, BASELINE = "min_score", "baseline"
ROUNDING = 1e-9
#: A fall of the whole score by more than this share of its scale fails, whatever its p-value.
COLLAPSE = 0.25

#: Whether something holds, or None if that is undecided, and a clause that says so.
Finding = tuple[bool | None, str]


def gates_of(header: Json) -> list[Gate]:
    if is_picked_by_results(header):
        return []
    given, implied = header.get("gate", {}), []
    listed = [Gate(**known_fields(Gate, gate)) for gate in header.get("gates", ())]
    if given.get("update_baseline"):  # which takes the place of comparing
        listed = [replace(gate, max_drop=None, no_regression=False) for gate in listed]
        listed = [gate for gate in listed if gate.min is not None or gate.max is not None]
    if (least := given.get("min_score")) is not None:
        implied.append(Gate(name=MIN_SCORE, min=least))
    is_replaced = any(gate.needs_baseline and Subject.of(gate) == Subject() for gate in listed)
    if "baseline" in header and ((drop := given.get("max_drop")) is not None or not is_replaced):
        implied.append(Gate(name=BASELINE, max_drop=drop, no_regression=drop is None))
    return implied + listed


def largest_fall(gate: Gate, header: Json) -> float | None:
    """The most that a gate lets the score fall if that is not significant. None: any amount.

    A slice, or what -k picked, may be too small for any such limit.
    """
    if Subject.of(gate) != Subject() or header.get("selection", {}).get("left_out"):
        return None
    allowed = (each.max_drop or 0 for each in gates_of(header) if Subject.of(each) == Subject())
    return float(max([COLLAPSE * header["scale"], *allowed]))


def leaves_gates(report: Json) -> bool:
    """True of a shard whose gates are for the merge to decide."""
    return isinstance(shard := report.get("shard"), dict) and bool(shard.get("gated"))


def conjunction(findings: Sequence[Finding]) -> Json:
    """A failure names only what failed."""
    found = {holds for holds, _ in findings}
    passed = False if False in found else None if None in found else True
    reasons = dict.fromkeys(reason for holds, reason in findings if holds == passed)
    return {"passed": passed, "reason": "; ".join(reasons)}


@dataclass(frozen=True)
class Results:
    """What a gate is held against."""

    header: Json
    samples: Mapping[str, Sample]
    records: Sequence[Record]
    comparison: Comparison | None
    not_run: int
    #: What early stopping found, if it decided, or that a race left the gates open.
    decided_early: Finding | None

    def obstacles(self) -> list[Finding]:
        """What keeps any gate from being judged."""
        most = self.header.get("gate", {}).get("max_errors", 0)
        if (errors := sum(record.outcome == "error" for record in self.records)) > most:
            return [(False, f"{count(errors, 'error')}; max_errors is {most}")]
        if stopped := self.header.get("baseline", {}).get("unfinished"):
            return [(False, f"the baseline is not yet scored again: {stopped}")]
        if not self.records:
            return [(False, "no sample was scored")]
        if self.not_run:
            return [
                self.decided_early or (False, f"the run is incomplete: {self.not_run:,} not run")
            ]
        return []

    def findings(self, gate: Gate) -> list[Finding]:
        if obstacles := self.obstacles():
            return obstacles
        subject, most = Subject.of(gate), self.header.get("gate", {}).get("max_errors", 0)
        part = [r for r in self.records if is_in(self.samples[r.sample_id], subject.slice)]
        found = observations(gate.metric, part)
        if (errors := sum(each.is_error for each in found)) > most:
            return [(False, f"{subject} has {count(errors, 'error')}; max_errors is {most}")]
        value = value_of(gate.metric, [each.value for each in found])
        highest = value if gate.max is None else highest_value_of(gate.metric, found)
        if value is None or highest is None:
            return [(False, f"{subject} is not known, since {_why_unknown(gate, part, found)}")]
        scale = self.header["scale"] if gate.metric == SCORE else 1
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
                advice = "Add cases or repeats to tell it from luck, or allow it with max_drop"
                yield False, f"{change} is a fall of over {most:g} {evidence}. {advice}"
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
