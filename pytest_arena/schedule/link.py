"""One trial's line to the dispatcher: its requests' turns, and what it has to journal."""

from pytest_arena.core.records import Call, Usage
from pytest_arena.plan.plan import Plan
from pytest_arena.schedule.protocol import Job, ToDispatcher
from pytest_arena.store.events import Event, Scored
from pytest_arena.usercode.context import Charge

#: A call of fewer seconds than this has taken no time worth saving.
_INSTANT = 0.001


class Waiting:
    """Which events of a run took no time or money, and so can go with their trial's next."""

    def __init__(self, plan: Plan) -> None:
        self._scorers = {s.name for s in plan.scorers if s.is_built_in and not s.runs_code}
        is_plain = plan.replay_safe and len(plan.agents) == 1 and not plan.has_code_that_scores
        self._is_scored_at_once = is_plain and len(self._scorers) == len(plan.scorers)

    def allows(self, event: Event) -> bool:
        if isinstance(event, Scored):
            return event.name in self._scorers
        if isinstance(event, Call) and self._is_scored_at_once:
            usage = event.answer.usage
            return event.answer.seconds < _INSTANT and not (usage.known_cost or usage.input_tokens)
        return False


class TrialLink:
    """It is the trial's `Limiter` too. Any of the trial's threads may use it."""

    def __init__(
        self, dispatcher: ToDispatcher, job: Job, waiting: Waiting | None, *, is_capped: bool
    ) -> None:
        """With `waiting`, whoever ends the trial must pass on what is `unsent`."""
        self._dispatcher, self._job, self._is_capped = dispatcher, job, is_capped
        self._waiting = waiting
        self._unsent: list[Event] = []
        self.acquire, self.release = dispatcher.acquire, dispatcher.release

    def charge(self, charge: Charge) -> None:
        if self._is_capped:
            self._dispatcher.charge(self._job, charge)

    def write_off(self, role: str, usage: Usage) -> None:
        self._dispatcher.write_off(self._job, role, usage)

    def log(self, event: Event) -> None:
        if self._waiting and self._waiting.allows(event):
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
