"""Feeding a race with its entries' results, case by case."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import ceil
from typing import NamedTuple

from pytest_arena.core.records import Trial
from pytest_arena.plan.plan import Plan
from pytest_arena.stats.intervals import case_of, mean
from pytest_arena.stats.race import Race
from pytest_arena.store.run import Run


class Loser(NamedTuple):
    run: str
    cases: int
    beaten_by: list[str]
    #: How many trials of its order had been looked at.
    trials: int


class Racing:
    """Cases are looked at strictly in the plan's random order, each once all entries have it.

    So the outcome depends on the answers alone, and not on when they came or on a resume.
    """

    def __init__(self, plan: Plan, runs: Mapping[str, Run]) -> None:
        """`plan` is that of any of the entries, whose runs are given by name."""
        self.runs, self._plan = runs, plan
        common = set(plan.trials).intersection(*(run.order for run in runs.values()))
        grouped = defaultdict(list)
        for trial in filter(common.__contains__, plan.trials):
            grouped[case_of(trial.sample_id, plan.samples[trial.sample_id].cluster)].append(trial)
        self._cases = list(grouped.values())
        self._case_of = {trial: index for index, case in enumerate(self._cases) for trial in case}
        self._largest = max(map(len, self._cases), default=1)
        self._race = Race(list(runs))
        # Nothing is saved by dropping these, and their gates can be decided.
        self._finished = {n for n, run in runs.items() if all(map(run.result, run.trials()))}
        self._looked_at = 0
        self._awaited = self._next_case()

    @property
    def alive(self) -> list[str]:
        return self._race.alive

    @property
    def is_on(self) -> bool:
        return len(self.alive) > 1 and self._looked_at < len(self._cases)

    def is_far_ahead(self, trial: Trial) -> bool:
        """Whether it would only be paid for early, and not keep a worker busy."""
        trials_a_case = len(self.alive) * len(self._case_of) / max(len(self._cases), 1)
        reach = ceil(2 * self._plan.settings.num_workers / max(trials_a_case, 1))
        return self.is_on and self._case_of.get(trial, 0) > self._looked_at + reach

    def advance(self) -> Iterator[Loser]:
        """Look at every further case that is finished."""
        while self.is_on:
            while self._awaited:
                run, trial = self._awaited[-1]
                if not (trial in run.skipped or run.result(trial)):
                    return
                self._awaited.pop()
            case, before = self._cases[self._looked_at], self.alive
            self._looked_at += 1
            self._add(case)
            self._awaited = self._next_case()
            for name in (name for name in before if name not in {*self.alive, *self._finished}):
                beaten_by = self._race.dropped[name].beaten_by
                winners = sorted(each.rpartition("/")[2] for each in beaten_by)
                trials = self.runs[name].order.index(case[-1]) + 1
                yield Loser(name, self._looked_at, winners, trials)

    def _next_case(self) -> list[tuple[Run, Trial]]:
        case = self._cases[self._looked_at] if self.is_on else ()
        return [(self.runs[name], trial) for name in self.alive for trial in case]

    def _add(self, case: list[Trial]) -> None:
        runs = {name: self.runs[name] for name in self.alive}
        if scored := [t for t in case if not any(t in run.skipped for run in runs.values())]:
            most = self._plan.domain.max_score
            scores = {
                name: mean([record.score / most for t in scored if (record := run.result(t))])
                for name, run in runs.items()
            }
            self._race.add(scores, len(scored) / self._largest)
