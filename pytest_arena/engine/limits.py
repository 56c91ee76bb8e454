"""The limits on calls. One object holds them for all suites, workers and hosts."""

import math
import threading
import time
from collections.abc import Iterable

from pytest_arena.agents.context import TIMED_OUT
from pytest_arena.errors import RunStopped
from pytest_arena.settings import Settings

_LEAST_GROWTH = 0.1
# With so many timeouts and no other call to go by, the spending cannot even be guessed.
_BLIND_TIMEOUTS = 3


class Limits:
    """Hands out permits: no more than the calls, the money, the rate and the server allow."""

    def __init__(self, all_settings: Iterable[Settings]) -> None:
        suites = list(all_settings)
        self._max_calls = _strictest(settings.max_calls for settings in suites)
        self._max_cost = _strictest(settings.max_cost for settings in suites)
        self._spacing = 60 / _strictest(settings.rpm for settings in suites)
        self._changed = threading.Condition()
        self._calls = 0
        self._cost = 0.0
        #: Each call that timed out is taken to cost as much as the dearest one so far.
        self._timeouts, self._dearest = 0, 0.0
        self._refusal = ""
        self._next_start = 0.0
        self._in_flight = 0
        #: The most calls in flight that the server seems to bear.
        self.window = math.inf
        #: Calls that began before the window last shrank. Their 429s are old news.
        self._stale = 0

    def acquire(self) -> None:
        with self._changed:
            while not (refusal := self._reason_to_refuse()):
                pause = self._next_start - time.monotonic()
                if pause <= 0 and self._in_flight + 1 <= self.window:
                    self._calls += 1
                    self._in_flight += 1
                    self._next_start = time.monotonic() + self._spacing
                    return
                self._changed.wait(pause if pause > 0 else None)
            self._changed.notify_all()
            raise RunStopped(refusal)

    def release(self, cost: float | None, retry_after: float | None = None) -> None:
        with self._changed:
            if retry_after is None:
                self.window += max(1 / self.window, _LEAST_GROWTH)
            else:
                self._back_off(retry_after)
            self._stale = max(self._stale - 1, 0)
            self._in_flight -= 1
            if cost == TIMED_OUT:
                self._timeouts += 1
            elif cost is not None:
                self._cost += cost
                self._dearest = max(self._dearest, cost)
            is_blind = (
                self._timeouts >= _BLIND_TIMEOUTS
                and self._timeouts + self._in_flight == self._calls
            )
            if (cost is None or is_blind) and self._max_cost < math.inf:
                self._refusal = self._refusal or (
                    "a call's cost is not known, so --arena-max-cost cannot hold. Report it with "
                    "pytest_arena.report_usage(cost=...), or limit the run with --arena-max-calls"
                )
            self._changed.notify_all()

    def refuse(self, reason: str) -> None:
        """Give no further permit."""
        with self._changed:
            self._refusal = self._refusal or reason
            self._changed.notify_all()

    def _back_off(self, seconds: float) -> None:
        self._next_start = max(self._next_start, time.monotonic() + seconds)
        if not self._stale:
            self.window = min(self.window, self._in_flight) / 2
            self._stale = self._in_flight
        # A 429 comes back at once, so the calls still out are about what the server accepts.
        self.window = max(min(self.window, self._in_flight - 1), 1)

    def _reason_to_refuse(self) -> str:
        if self._calls >= self._max_calls:
            return f"--arena-max-calls {self._max_calls:g} is reached"
        if (spent := self._cost + self._timeouts * self._dearest) >= self._max_cost - 1e-12:
            return f"--arena-max-cost {self._max_cost:g} is reached (${spent:.4g} spent)"
        return self._refusal


def are_limited(all_settings: Iterable[Settings]) -> bool:
    return any((s.max_calls, s.max_cost, s.rpm) != (None,) * 3 for s in all_settings)


def _strictest(limits: Iterable[float | None]) -> float:
    return min((limit for limit in limits if limit is not None), default=math.inf)
