"""Holding a command to `max_cost`, although no cost is known until it has been paid."""

import math
from collections import defaultdict, deque
from collections.abc import Mapping
from itertools import chain

from msgspec import Struct, field

from pytest_arena.core.records import Call, Record
from pytest_arena.core.roles import title_of
from pytest_arena.schedule.protocol import Job
from pytest_arena.store.events import Event
from pytest_arena.store.run import Run
from pytest_arena.usercode.context import Charge

#: A few cheap trials say little of the rest, so each that ends makes room for only so many more.
_GROWTH = 3
#: After so many failures, and no success to go by, their cost cannot even be guessed.
_BLIND_FAILURES = 5
_ROUNDING = 1e-12
_NO_PRICE = (
    "a call's cost is not known, so --arena-max-cost cannot hold. Have all your agents and judges "
    "call pytest_arena.report_usage(cost=...), with 0 if it is free, or limit the run with "
    "--arena-max-calls"
)
_ONLY_FAILURES = (
    "{name} failed on its first {n} calls, whose cost is not known, so "
    "--arena-max-cost cannot hold. Mend the error, or limit the run with --arena-max-calls"
)


class _Spender(Struct):
    """One run's agent, judge or scorer."""

    dearest: float = 0.0
    has_succeeded: bool = False
    failures: int = 0
    failed_trials: set[int] = field(default_factory=set)
    reported_by_failures: float = 0.0

    @property
    def is_blind(self) -> bool:
        """The retries of one bad row are not enough, or no resume would get past it."""
        has_failed_often = self.failures >= _BLIND_FAILURES and len(self.failed_trials) > 1
        return has_failed_often and not self.has_succeeded

    @property
    def unreported(self) -> float:
        """Each failed request is taken to cost as much as the dearest one."""
        return max(self.failures * self.dearest - self.reported_by_failures, 0.0)


class _Trial(Struct):
    cost: float
    has_failure: bool = False
    is_over: bool = False
    is_typical: bool = False


class _Trials(Struct):
    """What one run's trials cost, which says how many may be under way at once."""

    dearest: float = 0.0
    under_way: dict[int, _Trial] = field(default_factory=dict)
    #: In order, from the oldest that is under way. Cheap trials end first, and prove nothing
    #: about those which they have overtaken.
    recent: deque[_Trial] = field(default_factory=deque)
    #: How many typical ones came before those.
    seen: int = 0

    def add(self, trial: _Trial, cost: float) -> None:
        trial.cost += cost
        self.dearest = max(self.dearest, trial.cost)


class Budget:
    """The dispatcher tells it of all that is spent, and asks it before each trial."""

    def __init__(self, cap: float) -> None:
        self._cap, self.is_capped = cap, cap < math.inf
        self._reported = self._unreported = 0.0
        self._spenders: dict[tuple[str, str], _Spender] = defaultdict(_Spender)
        self._runs: dict[str, _Trials] = defaultdict(_Trials)
        self._cannot_hold = ""

    @property
    def refusal(self) -> str:
        """Why nothing more may be spent, if that is so."""
        if self._left > 0:
            return self._cannot_hold
        failures = f", and perhaps ${self._unreported:.4g} on calls that failed"
        spent = f"${self._reported:.4g} spent{failures if self._unreported > _ROUNDING else ''}"
        return f"--arena-max-cost {self._cap:g} is reached ({spent})"

    def begin(self, runs: Mapping[str, Run]) -> None:
        """Go by these runs alone from now on. What has been spent stays spent.

        What their earlier starts paid is a guide to the cost of failures, and does not count again.
        """
        self._runs.clear()
        self._spenders.clear()
        if not self.is_capped:
            return
        for name, run in runs.items():
            for call in chain.from_iterable(run.calls.values()):
                if not call.error and call.spent.cost is not None:
                    spender = self._spenders[name, call.role]
                    spender.dearest = max(spender.dearest, call.spent.cost)
                    spender.has_succeeded = True

    def has_room_in(self, run: str) -> bool:
        """Whether money is likely to be left once the trials under way have ended."""
        if not self.is_capped:
            return True
        runs = self._runs.values()
        if not any(trials.seen for trials in runs):
            return not any(trials.under_way for trials in runs)
        if len(self._runs[run].under_way) > _GROWTH * self._runs[run].seen:
            return False
        dearest = max(trials.dearest for trials in runs)
        held = sum(len(t.under_way) * (t.dearest if t.seen else dearest) for t in runs)
        return not held or held < self._left

    def start(self, job: Job, kept: list[Event]) -> None:
        """A trial that is resumed shows what others cost only with what it had paid before."""
        if not self.is_capped:
            return
        trials = self._runs[job.run]
        trials.under_way[job.trial_index] = trial = _Trial(0.0)
        trials.recent.append(trial)
        trials.add(trial, sum(each.spent.known_cost for each in kept if isinstance(each, Call)))

    def finish(self, job: Job, record: Record) -> None:
        if not self.is_capped:
            return
        trials = self._runs[job.run]
        trial = trials.under_way.pop(job.trial_index)
        trial.is_over = True
        # An error or a reply from the cache does not show that trials are free.
        is_doubtful = record.outcome in ("error", "not_run") or record.usage.cached_calls > 0
        trial.is_typical = (trial.cost > 0 or not is_doubtful) and not trial.has_failure
        while trials.recent and trials.recent[0].is_over:
            trials.seen += trials.recent.popleft().is_typical

    def charge(self, job: Job, charge: Charge) -> None:
        cost, spender = self._count(charge.cost), self._spenders[job.run, charge.spender]
        self._unreported -= spender.unreported
        spender.dearest = max(spender.dearest, cost)
        if charge.kind == "failure":
            spender.failures += 1
            spender.failed_trials.add(job.trial_index)
        if charge.kind in ("failure", "late"):
            spender.reported_by_failures += cost
        else:
            spender.has_succeeded = True
        self._unreported += spender.unreported
        if spender.is_blind:
            self._give_up(_ONLY_FAILURES.format(name=title_of(charge.spender), n=spender.failures))
        trials = self._runs[job.run]
        trial = trials.under_way.get(job.trial_index) or _Trial(0.0)
        trial.has_failure |= charge.kind == "failure" and not spender.has_succeeded
        trials.add(trial, cost)

    def charge_unclaimed(self, cost: float | None) -> None:
        """The trials under way are taken to have spent it in equal parts."""
        known = self._count(cost)
        under_way = [(ts, trial) for ts in self._runs.values() for trial in ts.under_way.values()]
        for trials, trial in under_way:
            trials.add(trial, known / len(under_way))

    @property
    def _left(self) -> float:
        return self._cap - self._reported - self._unreported - _ROUNDING

    def _count(self, cost: float | None) -> float:
        if cost is None:
            self._give_up(_NO_PRICE)
        self._reported += cost or 0.0
        return cost or 0.0

    def _give_up(self, reason: str) -> None:
        if self.is_capped:
            self._cannot_hold = self._cannot_hold or reason
