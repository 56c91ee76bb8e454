"""The limits on requests. One object holds them for all suites, workers and hosts."""

import math
import threading
import time
from collections.abc import Iterable, Sequence

from msgspec import Struct, field

from pytest_arena.core.errors import RunStopped
from pytest_arena.plan.plan import Plan
from pytest_arena.schedule.budget import Budget
from pytest_arena.store.identity import DOMAIN

_GROWTH = 0.1
# Slow answers would widen the window too slowly, so requests also probe beyond it: sooner after
# each probe, and later after each 429. The gaps are in seconds.
_SOONER, _LATER = 0.6, 2.0
_SHORTEST_GAP, _LONGEST_GAP = 0.01, 1.0
# Servers refuse a few requests at random, however few are made. Only past the first of these shares
# are fewer made at once, and only past the second do all wait as long as one was asked to.
_OVERLOADED, _SHUT = 0.2, 0.6
_REMEMBERED = 40


class Rate(Struct):
    spacing: float
    next_start: float = 0.0


class Endpoint(Struct):
    """How fast one server, or the user's own code, may be asked."""

    rate: Rate
    in_flight: int = 0
    #: The most requests in flight that the server seems to bear.
    window: float = math.inf
    paused_until: float = 0.0
    #: Held by the request that is next, so that a change wakes one thread and not hundreds.
    queue: threading.Lock = field(default_factory=threading.Lock)
    #: One request beyond the window may start at that time, and the next so much later.
    _next_probe: float = 0.0
    _probe_gap: float = _SHORTEST_GAP
    #: Of the latest requests, with the older ones counting less: how many, and how many got a 429.
    _started: float = 0.0
    _refused: float = 0.0

    def opens_at(self) -> float:
        probe = self._next_probe if self.in_flight + 1 > self.window else 0.0
        return max(self.rate.next_start, self.paused_until, probe)

    def start(self) -> None:
        self.in_flight += 1
        self.rate.next_start = time.monotonic() + self.rate.spacing
        kept = 1 - 1 / max(2 * self.in_flight, _REMEMBERED)
        self._started, self._refused = self._started * kept + 1, self._refused * kept
        if self.in_flight > self.window:
            self.window = self.in_flight
            self._probe_after(self._probe_gap * _SOONER)

    def release(self, retry_after: float | None) -> None:
        self.in_flight -= 1
        self._refused += retry_after is not None
        if retry_after is None:
            self.window += _GROWTH
        elif self._refused > _OVERLOADED * self._started:
            if self._refused > _SHUT * self._started:
                self.paused_until = max(self.paused_until, time.monotonic() + retry_after)
            # A 429 comes back at once, so the requests still out are about what the server takes.
            self.window = max(min(self.window, self.in_flight), 1)
            self._probe_after(self._probe_gap * _LATER)

    def _probe_after(self, gap: float) -> None:
        self._probe_gap = min(max(gap, _SHORTEST_GAP), _LONGEST_GAP)
        self._next_probe = time.monotonic() + self._probe_gap


class Limits:
    """Calls and money are limited in total. Each endpoint has its own rate."""

    def __init__(self, plans: Sequence[Plan], processes: int = 1) -> None:
        suites = [plan.settings for plan in plans]
        self._max_calls = _strictest(settings.max_calls for settings in suites)
        self.budget = Budget(_strictest(settings.max_cost for settings in suites))
        self._max_in_flight = max(processes, *(settings.num_workers for settings in suites))
        # A rate that every suite has, as from an option, holds for all of them together.
        is_common = len({settings.rpm for settings in suites}) == 1
        common = Rate(60 / _strictest([suites[0].rpm]))
        self.endpoints: dict[str, Endpoint] = {}
        for name in {name for plan in plans for name in plan.endpoints}:
            rpm = _strictest(plan.settings.rpm for plan in plans if name in plan.endpoints)
            self.endpoints[name] = Endpoint(common if is_common else Rate(60 / rpm))
        self._is_limited = are_limited(plans)
        self._changed = threading.Condition()
        self._calls = self._in_flight = 0
        self._refusal = ""

    def acquire(self, endpoint: str) -> None:
        if not (self._is_limited or self._refusal):
            return
        server = self.endpoints[endpoint]
        with server.queue, self._changed:
            while not (refusal := self._reason_to_refuse()):
                pause = server.opens_at() - time.monotonic()
                if pause <= 0 and self._in_flight < self._max_in_flight:
                    self._calls += 1
                    self._in_flight += 1
                    server.start()
                    return
                self._changed.wait(pause if pause > 0 else None)
            self._changed.notify_all()
            raise RunStopped(refusal)

    def release(self, endpoint: str, retry_after: float | None = None) -> None:
        if not self._is_limited:
            return
        with self._changed:
            self.endpoints[endpoint].release(retry_after)
            self._in_flight -= 1
            self._changed.notify_all()

    def refuse(self, reason: str) -> None:
        """Let no further request start."""
        with self._changed:
            self._refusal = self._refusal or reason
            self._changed.notify_all()

    def _reason_to_refuse(self) -> str:
        if self._calls >= self._max_calls:
            return f"--arena-max-calls {self._max_calls:g} is reached"
        return self._refusal


def are_limited(plans: Sequence[Plan]) -> bool:
    """Whether a request may ever have to wait, or be refused."""
    return len({name for plan in plans for name in plan.endpoints}) > 1 or any(
        (plan.settings.max_calls, plan.settings.max_cost, plan.settings.rpm) != (None,) * 3
        or any(spec.kind in ("llm", "http", "command") for spec in plan.agents.values())
        or _may_ask_side_by_side(plan)
        for plan in plans
    )


def _may_ask_side_by_side(plan: Plan) -> bool:
    """Whether one trial may have several calls in flight, as a panel or the user's own code may."""
    return len(plan.judges) > 1 or plan.test_asks or DOMAIN in plan.dependencies.code


def _strictest(limits: Iterable[float | None]) -> float:
    return min((limit for limit in limits if limit is not None), default=math.inf)
