"""Whether a run passes: against a minimum score, against a baseline run, and ahead of time."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from pytest_arena.domains.metrics import sample_scores
from pytest_arena.records import Json, Record, Sample, Trial
from pytest_arena.stats.comparison import FEWEST_CASES
from pytest_arena.stats.intervals import case_of, mean
from pytest_arena.stats.sequential import BettingTest
from pytest_arena.store.run import Run
from pytest_arena.text import count

_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class Gate:
    min_score: float | None = None
    #: The baseline run's score of each sample.
    baseline: Mapping[str, float] | None = None
    max_drop: float | None = None
    max_errors: int = 0
    strict: bool = False
    scale: float = 1.0

    @classmethod
    def of(cls, header: Json) -> Self:
        given = {key: value for key, value in header.get("gate", {}).items() if key != "early_stop"}
        return cls(
            **given, baseline=header.get("baseline", {}).get("scores"), scale=header["scale"]
        )

    def weakness(self, samples: Iterable[Sample]) -> str:
        """Why the comparison would pass even if all these samples scored 0, if it would."""
        old = self.baseline or {}
        if not (shared := [sample for sample in samples if sample.id in old]):
            return ""
        opening = "the gate on the baseline cannot fail"
        score = mean([old[sample.id] for sample in shared]) * self.scale
        if not score:
            return (
                f"{opening}, since the baseline scored 0: its answers are all wrong or invalid. "
                "Name a run of an agent that works"
            )
        if self.max_drop is not None:
            return (
                f"{opening}, since max_drop {self.max_drop:g} allows it to lose all its score of "
                f"{score:.4g}. Lower max_drop"
            ) * (score <= self.max_drop + _ROUNDING)
        earning = len({case_of(sample.id, sample.cluster) for sample in shared if old[sample.id]})
        return (
            f"{opening}: the baseline scored on {count(earning, 'independent case')}, and a fall "
            f"is significant only on {FEWEST_CASES} or more. Use more samples or clusters, or set "
            "max_drop or min_score"
        ) * (earning < FEWEST_CASES)

    def cautions(self, samples: Iterable[Sample], trials: int) -> list[str]:
        """What makes the gate weaker than it looks."""
        found = [self.weakness(samples)]
        if self.max_errors >= trials > 0 and (self.min_score or self.baseline):
            found.append(f"max_errors is {self.max_errors}, which allows every sample to err")
        if self.min_score and self.min_score <= 1 < self.scale:
            found.append(f"min_score is {self.min_score:g} on a scale of 0 to {self.scale:g}")
        return list(filter(None, found))

    @property
    def is_set(self) -> bool:
        return self.min_score is not None or self.baseline is not None

    def decide(self, report: Json, early: "EarlyStop | None" = None) -> Json:
        """The `gate` of a report that has everything else."""
        counts = report["counts"]
        if counts["error"] > self.max_errors:
            findings = [
                (False, f"{count(counts['error'], 'error')}; max_errors is {self.max_errors}")
            ]
        elif sum(counts.values()) == counts["not_run"]:
            findings = [(False, "no sample was scored")]
        elif report["complete"]:
            findings = [*self._against_minimum(report), *self._against_baseline(report)]
        elif early is not None and early.verdict is not None:
            findings = [(early.verdict, early.reason)]
        else:
            findings = [(False, f"the run is incomplete: {counts['not_run']:,} not run")]
        passed = all(ok for ok, _ in findings)
        return {"passed": passed, "reason": "; ".join(why for ok, why in findings if ok == passed)}

    def _against_minimum(self, report: Json) -> list[tuple[bool, str]]:
        if self.min_score is None:
            return []
        score = report[report["score_key"]]
        passed = score >= self.min_score - _ROUNDING
        relation = "meets" if passed else "is below"
        return [(passed, f"the score {score:.4g} {relation} min_score {self.min_score:g}")]

    def _against_baseline(self, report: Json) -> list[tuple[bool, str]]:
        if self.baseline is None:
            return []
        comparison = report["comparison"]
        change = f"{comparison['delta']:+.3g} against the baseline"
        if comparison["only_in_new"]:
            change += f", which has only {comparison['paired']:,} of these samples,"
        if errors := comparison["old_errors"]:
            change += f" (where {count(errors, 'error')} scored 0)"
        if not comparison["paired"]:
            return [(False, "no sample is in the baseline too")]
        if self.max_drop is not None:
            passed = -comparison["delta"] <= self.max_drop + _ROUNDING
            relation = "within" if passed else "beyond"
            return [(passed, f"{change} is {relation} max_drop {self.max_drop:g}")]
        passed = comparison["verdict"] != "worse"
        finding = f"{'no' if passed else 'a'} significant regression"
        return [(passed, f"{change} is {finding} (p = {comparison['p_value']:.3g})")]


class EarlyStop:
    """Decides a gate from the first cases of a random order.

    Cases are looked at strictly in that order. Taking them as they finish would favour the
    quick ones, which are often the easy ones.
    """

    def __init__(
        self,
        gate: Gate,
        order: Sequence[Trial],
        samples: Mapping[str, Sample],
        skipped: Container[Trial] = (),
    ) -> None:
        grouped = defaultdict(list)
        for trial in order:
            grouped[case_of(trial.sample_id, samples[trial.sample_id].cluster)].append(trial)
        self._cases = list(grouped.values())
        #: The most trials in one case.
        self.case_size = max(map(len, self._cases), default=1)
        self._gate, self._skipped = gate, skipped
        #: The records so far of the next case, with None for a trial that is skipped.
        self._next: list[Record | None] = []
        self._looked_at = 0
        #: How many trials the cases looked at hold.
        self.trials_seen = 0
        self._floor = (gate.min_score or 0.0) / gate.scale
        self._allowance = (gate.max_drop or 0.0) / gate.scale
        self._minimum = BettingTest(-self._floor, 1 - self._floor)
        self._regression = BettingTest(self._allowance - 1, self._allowance + 1)

    @property
    def verdict(self) -> bool | None:
        verdicts = [test.verdict for test, _ in self._tests()]
        return False if False in verdicts else (True if all(verdicts) else None)

    @property
    def reason(self) -> str:
        side = "above" if self.verdict else "below"
        marks = [mark for test, mark in self._tests() if test.verdict is self.verdict]
        decided = f"stopped early: after {self._looked_at:,} of {count(len(self._cases), 'case')}"
        return f"{decided} the score is significantly {side} {' and '.join(marks)}"

    def advance(self, result: Callable[[Trial], Record | None]) -> None:
        """Look at every further case that is finished and has no unfinished one before it."""
        while self.verdict is None and self._looked_at < len(self._cases):
            case = self._cases[self._looked_at]
            while len(self._next) < len(case):
                trial = case[len(self._next)]
                record = None if trial in self._skipped else result(trial)
                if record is None and trial not in self._skipped:
                    return
                self._next.append(record)
            records, self._next = [record for record in self._next if record], []
            self._looked_at += 1
            self.trials_seen += len(case)
            self._minimum.add(sum(r.score - self._floor for r in records) / self.case_size)
            old, new = self._gate.baseline or {}, sample_scores(records)
            changes = [new[r.sample_id] - old[r.sample_id] for r in records if r.sample_id in old]
            self._regression.add(sum(c + self._allowance for c in changes) / self.case_size)

    def _tests(self) -> list[tuple[BettingTest, str]]:
        gate, tests = self._gate, []
        if gate.min_score is not None:
            tests.append((self._minimum, f"min_score {gate.min_score:g}"))
        if gate.baseline is not None:
            less = f" less max_drop {gate.max_drop:g}" if gate.max_drop else ""
            tests.append((self._regression, f"the baseline's{less}"))
        return tests


def early_stop_of(run: Run) -> EarlyStop | None:
    """The sequential test of the gate, as far as the results go, if the run asks for one."""
    if not run.header.get("gate", {}).get("early_stop"):
        return None
    order = [trial for trial in run.order if trial.sample_id in run.samples]
    test = EarlyStop(Gate.of(run.header), order, run.samples, run.skipped)
    test.advance(run.result)
    return test
