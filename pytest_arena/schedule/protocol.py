"""What the dispatcher and its workers say to each other, in one process or across hosts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from pytest_arena.core.records import Record, Usage
from pytest_arena.store.events import Event
from pytest_arena.usercode.context import Charge


class Job(NamedTuple):
    """A trial, by its place in a plan that both sides have."""

    run: str
    trial_index: int


#: A trial to run, with what the journal has of it. Or a result: new events, and lastly its record.
JobEvents = tuple[Job, list[Event]]


class ToWorker(Protocol):
    def start(self, job: Job, kept: list[Event], spares: Sequence[JobEvents]) -> None:
        """Run this trial, of which the journal has `kept`. See `batches.py` for the spares."""

    def deliver(self, records: Mapping[Job, Record]) -> None:
        """These are the trials' results, wherever and whenever they were reached."""

    def drained(self) -> None:
        """The answer to `close`: none of this worker's trials is under way any more."""

    def halt(self) -> None:
        """The run is over. Stop waiting for results."""


class ToDispatcher(Protocol):
    def acquire(self, endpoint: str) -> None:
        """This and the next three are a trial's `Limiter`."""

    def release(self, endpoint: str, retry_after: float | None) -> None: ...

    def charge(self, job: Job, charge: Charge) -> None: ...

    def write_off(self, job: Job | None, role: str, usage: Usage) -> None:
        """There is no job for usage of which even the suite is not known."""

    def open(self, stage: str) -> None:
        """This worker takes the trials that need this set of fixtures, which it has set up."""

    def close(self) -> None:
        """It takes no more for now: ordinary tests come next, or nothing does."""

    def request(self, job: Job, again: bool) -> None:
        """An item waits for this trial. `again` asks to redo it after an error."""

    def claim(self, job: Job, again: bool) -> None:
        """As `request`, but if the trial is yet to be run, then it is by this worker."""

    def confirm(self, job: Job) -> None:
        """A marked test is about to run. Deliver its record again, or say that it may not spend."""

    def log(self, job: Job, *events: Event) -> None:
        """Journal these now, so that they outlive the worker."""

    def finish(self, job: Job, events: list[Event], wants_spares: bool = False) -> None:
        """The last event is its record. Its thread is free for another trial."""

    def hand_in(self, results: list[JobEvents], unplayed: list[Job]) -> None:
        """One run's instant results, whose threads have gone on, and spares that it gives back."""
