"""One trial's share of the journal, as the worker that runs it sees it."""

from collections.abc import Callable
from dataclasses import replace

from pytest_arena.core.records import Call, Score
from pytest_arena.core.roles import MAIN
from pytest_arena.core.verdicts import Play
from pytest_arena.store.events import Discard, Event, Scored, masked


class TrialJournal:
    def __init__(self, events: list[Event], send: Callable[[Event], None]) -> None:
        """`events` are those of earlier attempts. New ones are added there, and go to `send`."""
        self._events, self._send = events, send
        #: By key, in the order in which they were made.
        self.calls: dict[str, Call] = {}
        self.play: Play | None = None
        self.scores: dict[str, Score] = {}
        for event in events:
            self._apply(event.unmasked() if isinstance(event, Call) else event)

    def add(self, event: Event) -> None:
        """The trial goes on with the event as it is. Only what leaves the trial is masked."""
        self._events.append(event)
        self._apply(event)
        self._send(masked(event))

    @property
    def calls_of_play(self) -> list[Call]:
        return [call for call in self.calls.values() if call.is_of_play]

    @property
    def has_invalid_answer(self) -> bool:
        return any(call.answer.invalid for call in self.calls.values())

    def _apply(self, event: Event) -> None:
        match event:
            case Call():
                self.calls.pop(event.key, None)
                self.calls[event.key] = event
                if event.role == MAIN:  # these were of another answer
                    self.play, self.scores = None, {}
            case Discard(keys):
                for key in keys:
                    self.calls.pop(key, None)
            case Play():
                self.play = replace(
                    event, prediction=event.original or event.prediction, original=""
                )
            case Scored(name, score):
                self.scores[name] = score
