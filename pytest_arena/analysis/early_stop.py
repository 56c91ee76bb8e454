"""Deciding the gates on the primary score ahead of time."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence

from pytest_arena.core.records import Record, Sample, Trial
from pytest_arena.core.text import count
from pytest_arena.domains.metrics import sample_scores
from pytest_arena.stats.intervals import case_of
from pytest_arena.stats.sequential import BettingTest
from pytest_arena.store.run import Run


class EarlyStop:
    """Decides a gate from the first cases of a random order.

    Cases are looked at strictly in that order. Taking them as they finish would favour the
    quick ones, which are often the easy ones.
    """

    def __init__(
        self,
        order: Sequence[Trial],
        samples: Mapping[str, Sample],
        skipped: Container[Trial] = (),
        *,
        min_score: float | None = None,
        baseline: Mapping[str, float] | None = None,
        max_drop: float | None = None,
        scale: float = 1.0,
    ) -> None:
        grouped = defaultdict(list)
        for trial in order:
            grouped[case_of(trial.sample_id, samples[trial.sample_id].cluster)].append(trial)
        self._cases = list(grouped.values())
        #: The most trials in one case.
        self.case_size = max(map(len, self._cases), default=1)
        self._baseline, self._skipped = baseline or {}, skipped
        #: The records so far of the next case, with None for a trial that is skipped.
        self._next: list[Record | None] = []
        self._looked_at = 0
        #: How many trials the cases looked at hold.
        self.trials_seen = 0
        self._floor = (min_score or 0.0) / scale
        self._allowance = (max_drop or 0.0) / scale
        self._minimum = BettingTest(-self._floor, 1 - self._floor)
        self._regression = BettingTest(self._allowance - 1, self._allowance + 1)
        self._tests: list[tuple[BettingTest, str]] = []
        if min_score is not None:
            self._tests.append((self._minimum, f"min_score {min_score:g}"))
        if baseline is not None:
            less = f" less max_drop {max_drop:g}" if max_drop else ""
            self._tests.append((self._regression, f"the baseline's{less}"))

    @property
    def verdict(self) -> bool | None:
        verdicts = [test.verdict for test, _ in self._tests]
        if False in verdicts:
            return False
        return True if all(verdicts) else None

    @property
    def reason(self) -> str:
        side = "above" if self.verdict else "below"
        marks = [mark for test, mark in self._tests if test.verdict is self.verdict]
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
            paired = [r for r in records if r.outcome != "error" and r.sample_id in self._baseline]
            old, new = self._baseline, sample_scores(paired)
            changes = [new[r.sample_id] - old[r.sample_id] for r in paired]
            self._regression.add(sum(c + self._allowance for c in changes) / self.case_size)


def early_stop_of(run: Run) -> EarlyStop | None:
    """The sequential test of the gates, as far as the results go, if the run asks for one.

    Such a run has at most one gate with a minimum, and one against the baseline.
    """
    header = run.header
    if not (header.rules.early_stop and header.due_gates):
        return None
    test = EarlyStop(
        [trial for trial in run.order if trial.sample_id in run.samples],
        run.samples,
        run.skipped,
        min_score=next((gate.min for gate in header.gates if gate.min is not None), None),
        baseline=header.baseline.scores if header.baseline else None,
        max_drop=next((gate.max_drop for gate in header.gates if gate.needs_baseline), None),
        scale=header.scale,
    )
    test.advance(run.result)
    return test


def ended_by_its_data(run: Run) -> bool:
    """Whether a race or an early stop chose its end, which a fixed-size test does not allow for."""
    is_decided = run.dropped or ((test := early_stop_of(run)) and test.verdict is not None)
    return bool(is_decided) and not all(map(run.result, run.trials()))
