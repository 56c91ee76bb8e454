"""What the code that runs for one trial has at hand."""

import os
import time
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, TextIO

import msgspec
from msgspec import field

from pytest_arena.core.masking import mask
from pytest_arena.core.records import MAX_OUTPUT, Sample, Trial, Usage
from pytest_arena.core.text import as_text, clip
from pytest_arena.usercode.reading import Opened

#: Characters kept at each end. It is more than is shown, so that a secret across the cut is masked.
_KEPT = MAX_OUTPUT // 2 + 2_000


class Charge(NamedTuple):
    """What to count against `max_cost`."""

    #: A role, or the name of the code that spent.
    spender: str
    #: None if it is not known.
    cost: float | None
    #: `answer` and `failure` are how a request ended. `late` is reported by one that had timed out.
    #: `unmetered` was spent without waiting for a turn, as by a scorer's own client.
    kind: Literal["answer", "failure", "late", "unmetered"]


class Limiter(Protocol):
    """The run's limits, for one trial. Every request is made between `acquire` and `release`."""

    def acquire(self, endpoint: str) -> None:
        """Wait for a turn. Raises `RunStopped` if there will be none."""

    def release(self, endpoint: str, retry_after: float | None) -> None:
        """`retry_after` says that the server asked for fewer calls, and for how long a pause."""

    def charge(self, charge: Charge) -> None: ...

    def write_off(self, role: str, usage: Usage) -> None:
        """Journal usage that is part of no call."""


class Printed(msgspec.Struct):
    """The start and the end of what a trial prints, however much that is."""

    head: str = ""
    tail: str = ""
    size: int = 0

    def add(self, text: str) -> None:
        room = _KEPT - len(self.head)
        self.head += text[:room]
        self.tail = (self.tail + text[max(room, len(text) - _KEPT) :])[-_KEPT:]
        self.size += len(text)

    def take(self) -> str:
        """What has come since the last time, with any cut marked."""
        if not self.size:
            return ""
        head, tail, size = self.head, self.tail, self.size
        self.head, self.tail, self.size = "", "", 0
        if size <= 2 * _KEPT:
            return as_text(clip(mask(head + tail), MAX_OUTPUT - 100))
        half = MAX_OUTPUT // 2 - 50
        cut = f" [... {size - 2 * half:,} characters ...] "
        return as_text(mask(head)[:half] + cut + mask(tail)[-half:])


class TrialContext(msgspec.Struct, kw_only=True):
    """One for each trial. `current` has it wherever the trial's code runs."""

    domain: str
    sample: Sample
    trial: Trial
    run_folder: Path
    limiter: Limiter
    timeout: float | None
    opened: Opened
    #: Tells the reader of the run's summary something that is not about this trial alone.
    notify: Callable[[str], None]

    #: What the user's functions get for their further parameters, by name, such as `world`.
    arguments: dict[str, object] = field(default_factory=dict)
    #: While the trial has a world: makes a call within a timeout, always on the same thread.
    call_within: Callable[[float | None, Callable[[], Any]], Any] | None = None
    #: The ids of the models' responses whose usage a framework's result has told of.
    counted_responses: set[str] = field(default_factory=set)
    #: Called as the play ends, before its world's state is taken.
    closers: list[Callable[[], object]] = field(default_factory=list)
    printed: Printed = field(default_factory=Printed)
    #: The files and folders in the run folder that the user's code was given to write to.
    outputs: set[Path] = field(default_factory=set)
    #: Where the trial's own code has redirected `stdout` or `stderr`.
    streams: dict[str, TextIO | None] = field(default_factory=dict)
    #: Seconds that were not the agent's own: waiting for a turn, or for a blocked event loop.
    waited: float = 0.0
    #: What may have gone wrong. It leads the message of a trial that does not pass.
    failure_cause: str = ""

    def clock(self) -> float:
        """Seconds, on a clock that stands still while the trial waits for others."""
        return time.perf_counter() - self.waited

    def since(self, started: float) -> float:
        """The seconds on that clock, to the microsecond, and never below 0."""
        seconds = self.clock() - started
        return round(seconds * 1e6) / 1e6 if seconds > 0 else 0.0


current: ContextVar[TrialContext | None] = ContextVar("arena_trial", default=None)

if hasattr(os, "register_at_fork"):  # a child's copy of the trial would swallow what it prints
    os.register_at_fork(after_in_child=lambda: current.set(None))
