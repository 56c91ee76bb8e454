"""What the dispatcher and its executors say to each other, in one process or across hosts."""

from typing import NamedTuple, Protocol

from pytest_arena.agents.context import Permits
from pytest_arena.records import Json, Record


class Job(NamedTuple):
    """A trial, by its place in a plan that both sides have."""

    run: str
    trial_index: int


class ToExecutor(Protocol):
    def start(self, job: Job, checkpoints: Json) -> None:
        """Make this trial's calls."""

    def settle(self, job: Job, record: Record) -> None:
        """This is the trial's result, wherever and whenever it was reached."""

    def drained(self) -> None:
        """The answer to `close`: none of this executor's calls is in flight any more."""

    def halt(self) -> None:
        """The run is over. Stop waiting for results."""


class ToDispatcher(Permits, Protocol):
    def open(self) -> None:
        """This executor takes calls."""

    def close(self) -> None:
        """It takes no more for now: ordinary tests come next, or nothing does."""

    def demand(self, job: Job, again: bool) -> None:
        """An item waits for this trial. `again` asks to redo it after an error."""

    def checkpoint(self, job: Job, name: str, state: Json) -> None: ...

    def finish(self, job: Job, record: Record) -> None: ...
