"""How far a session has come, counted as results arrive and not as pytest reports them."""

import time

from pytest_arena.core.records import Record, Usage
from pytest_arena.core.text import count, one_line
from pytest_arena.plan.plan import Plan
from pytest_arena.render.tables import digits_for


class _Mean:
    """Of one run's scores so far."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.total, self.size = plan, 0.0, 0

    @property
    def value(self) -> float:
        return self.total / max(self.size, 1)

    def __str__(self) -> str:
        scale = self.plan.domain.facts.scale
        return f"{self.value * scale:.{digits_for(scale)}f}"


class Progress:
    """The dispatcher adds to it, and any thread may read it."""

    def __init__(self) -> None:
        self.total = self.done = self._errors = 0
        self._cost, self._is_priced = 0.0, True
        self._means: dict[str, _Mean] = {}
        self.start()

    def start(self) -> None:
        """What is done by now came from an earlier start, and says nothing of the pace."""
        self._began, self._done_before = time.monotonic(), self.done

    def add(self, plan: Plan, record: Record) -> None:
        if record.outcome == "not_run":
            self.total -= 1
            return
        self.done += 1
        self._errors += record.outcome == "error"
        # A marked test's score comes later, from its item.
        if record.outcome == "error" or not (plan.is_marked or record.outcome == "skipped"):
            self.add_score(plan, record.score)

    def add_score(self, plan: Plan, score: float) -> None:
        mean = self._means.get(plan.name) or self._means.setdefault(plan.name, _Mean(plan))
        mean.total += score
        mean.size += 1

    def redo(self, plan: Plan, record: Record) -> None:
        """The trial, or its marked test, ended in an error."""
        self.done -= 1
        self._errors -= record.outcome == "error"
        self._means.setdefault(plan.name, _Mean(plan)).size -= 1

    def spend(self, usage: Usage) -> None:
        self._cost += usage.known_cost
        self._is_priced &= usage.cost is not None

    def line(self) -> str:
        parts = [f"{self.done:,} of {self.total:,} done", *self._figures()]
        if fresh := self.done - self._done_before:
            left = (self.total - self.done) * (time.monotonic() - self._began) / fresh
            # Several scores come last, where a narrow terminal cuts them off.
            parts.insert(3 if len(self._means) > 1 else len(parts), f"{_duration(left)} left")
        return ", ".join(parts)

    def _figures(self) -> list[str]:
        cost = f"${self._cost:.{2 if self._cost >= 1 else 4}f}"
        if not self._is_priced:
            cost = f"{cost} or more" if self._cost else "cost unknown"
        others, means = [count(self._errors, "error"), cost], list(self._means.values())
        if len(means) == 1:
            return [f"score {means[0]}", *others]
        means.sort(key=lambda mean: (mean.plan.owner, -mean.value))
        return others + [f"{one_line(m.plan.entry or m.plan.name, 30)} {m}" for m in means]


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
