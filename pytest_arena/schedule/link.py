"""One trial's line to the dispatcher: its requests' turns, and what it has to journal."""

import time
from collections.abc import Container

from pytest_arena.core.records import Call, Usage
from pytest_arena.schedule.protocol import Job, ToDispatcher
from pytest_arena.store.events import Depends, Event, Noticed, Scored
from pytest_arena.usercode.context import Charge

#: Work of fewer seconds than this has taken no time worth saving.
_INSTANT = 0.001
_OF_THE_RUN = (Depends, Noticed)


class TrialLink:
    """It is the trial's `Limiter` too. Any of the trial's threads may use it."""

    def __init__(
        self,
        dispatcher: ToDispatcher,
        job: Job,
        *,
        is_capped: bool,
        free_scorers: Container[str],
        in_burst: bool,
    ) -> None:
        """Whoever ends the trial must pass on what is `unsent`. That is the scores of the
        `free_scorers`, and in a burst, all that has taken no time or money.
        """
        self._dispatcher, self._job, self._is_capped = dispatcher, job, is_capped
        self._free_scorers, self._in_burst = free_scorers, in_burst
        self._unsent: list[Event] = []
        self._deadline = time.perf_counter() + _INSTANT
        self.acquire, self.release = dispatcher.acquire, dispatcher.release

    @property
    def is_instant(self) -> bool:
        """Whether the trial has so far taken no time or money."""
        return time.perf_counter() < self._deadline

    def charge(self, charge: Charge) -> None:
        if self._is_capped:
            self._dispatcher.charge(self._job, charge)

    def write_off(self, role: str, usage: Usage) -> None:
        self._dispatcher.write_off(self._job, role, usage)

    def log(self, event: Event) -> None:
        if isinstance(event, Call) and _is_paid(event.spent):
            self._deadline = 0.0
        may_wait = self._in_burst and self.is_instant and not isinstance(event, _OF_THE_RUN)
        if may_wait or (isinstance(event, Scored) and event.name in self._free_scorers):
            self._unsent.append(event)
        else:
            self._dispatcher.log(self._job, *self.unsent(), event)

    def unsent(self) -> list[Event]:
        """Each is given only once."""
        events = []
        try:
            while self._unsent:
                events.append(self._unsent.pop(0))
        except IndexError:  # another thread has taken the last
            pass
        return events


def _is_paid(usage: Usage) -> bool:
    return bool(usage.known_cost or usage.input_tokens or usage.output_tokens)
