"""Whether a run passes each of its gates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pytest_arena.records import Json, Record, Sample, known_fields
from pytest_arena.reports.sections.comparison import Comparison, Subject
from pytest_arena.reports.sections.metrics import (
    COST,
    EXPENSES,
    SCORE,
    faults_of,
    is_in,
    observations,
    value_of,
)
from pytest_arena.settings import Gate
from pytest_arena.text import count

#: The names of the gates that these two settings stand for.
MIN_SCORE, BASELINE = "min_score", "baseline"
ROUNDING = 1e-9

#: Whether something holds, or None if that is undecided, and a clause that says so.
Finding = tuple[bool | None, str]


def gates_of(header: Json) -> list[Gate]:
    given, implied = header.get("gate", {}), []
    listed = [Gate(**known_fields(Gate, gate)) for gate in header.get("gates", ())]
    if (least := given.get("min_score")) is not None:
        implied.append(Gate(name=MIN_SCORE, min=least))
    is_replaced = any(gate.needs_baseline and Subject.of(gate) == Subject() for gate in listed)
    if "baseline" in header and ((drop := given.get("max_drop")) is not None or not is_replaced):
        implied.append(Gate(name=BASELINE, max_drop=drop, no_regression=drop is None))
    return implied + listed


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

    def findings(self, gate: Gate) -> list[Finding]:
        subject, most = Subject.of(gate), self.header.get("gate", {}).get("max_errors", 0)
        if (errors := sum(record.outcome == "error" for record in self.records)) > most:
            return [(False, f"{count(errors, 'error')}; max_errors is {most}")]
        if not self.records:
            return [(False, "no sample was scored")]
        if self.not_run:
            return [
                self.decided_early or (False, f"the run is incomplete: {self.not_run:,} not run")
            ]
        part = [r for r in self.records if is_in(self.samples[r.sample_id], subject.slice)]
        found = observations(gate.metric, part)
        if (errors := sum(each.is_error for each in found)) > most:
            return [(False, f"{subject} has {count(errors, 'error')}; max_errors is {most}")]
        if (value := value_of(gate.metric, [each.value for each in found])) is None:
            return [(False, f"{subject} is not known, since {_why_unknown(gate, part, found)}")]
        value *= self.header["scale"] if gate.metric == SCORE else 1
        return [*_against_bounds(gate, value), *self._against_baseline(gate)]

    def _against_baseline(self, gate: Gate) -> Iterator[Finding]:
        if not gate.needs_baseline or self.comparison is None:
            return
        subject = Subject.of(gate)
        found, about = self.comparison.of.get(subject), f"{subject}: " * (gate.name != BASELINE)
        if not found or not found["paired"]:
            yield False, f"{about}no sample is in the baseline too"
            return
        change = f"{about}{found['delta']:+.3g} against the baseline"
        if found.get("only_in_new"):
            change += f", which has only {found['paired']:,} of these samples,"
        if errors := self.header["baseline"].get("errors"):
            change += f" (where {count(errors, 'error')} scored 0)"
        if gate.max_drop is not None:
            less_is_better = gate.metric in (*EXPENSES, *faults_of(self.header))
            loss = found["delta"] if less_is_better else -found["delta"]
            holds = loss <= gate.max_drop + ROUNDING
            yield holds, f"{change} is {'within' if holds else 'beyond'} max_drop {gate.max_drop:g}"
        if gate.no_regression:
            holds = found["verdict"] != "worse"
            finding = f"{'no' if holds else 'a'} significant regression"
            yield holds, f"{change} is {finding} (p = {found['p_value']:.3g})"


def _against_bounds(gate: Gate, value: float) -> Iterator[Finding]:
    is_implied = gate.name == MIN_SCORE
    opening = f"the score {value:.4g}" if is_implied else f"{Subject.of(gate)}: {value:.4g}"
    if gate.min is not None:
        holds, key = value >= gate.min - ROUNDING, MIN_SCORE if is_implied else "min"
        yield holds, f"{opening} {'meets' if holds else 'is below'} {key} {gate.min:g}"
    if gate.max is not None:
        holds = value <= gate.max + ROUNDING
        yield holds, f"{opening} is {'within' if holds else 'above'} max {gate.max:g}"


def _why_unknown(gate: Gate, records: Sequence[Record], found: Sequence[object]) -> str:
    if not records:
        return "no such sample was scored"
    if found and gate.metric == COST:
        return "some calls have no price. Give prices, or call pytest_arena.report_usage(cost=...)"
    if gate.metric in EXPENSES:
        return "every answer came from the cache. Run without it"
    return "it applied to no sample"
