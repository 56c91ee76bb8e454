"""Makes the calls that the dispatcher hands to this process, and lets items wait for results."""

import queue
import threading
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from pytest_arena.agents.output import restore_output, route_output
from pytest_arena.engine.protocol import Job, ToDispatcher
from pytest_arena.engine.trial import TrialRunner
from pytest_arena.records import Json, Record

# On Windows only a wait with a timeout lets Ctrl-C through.
_POLL = 1.0
# Results pour in if this many come in a tick. Items then pause, but get a turn every second.
_POURING, _TICK, _TICKS_A_PAUSE, _TURN = 5, 0.005, 200, 0.1


class Halted(Exception):
    """The run ended while an item was waiting."""


class Executor:
    #: Set once there is a dispatcher to talk to, with each run's folder.
    dispatcher: ToDispatcher
    folders: Mapping[str, Path]

    def __init__(self, runners: Mapping[str, TrialRunner]) -> None:
        self.runners = runners
        self.is_open = False
        self._inbox: queue.SimpleQueue[tuple[Job, Json] | None] = queue.SimpleQueue()
        self._results: dict[Job, Record] = {}
        self._changed = threading.Condition()
        self._awaited: Job | None = None
        self._threads = 0
        self._busy = 0
        self._is_drained = True
        self._is_halted = False
        self._turn_ends = 0.0

    def open(self) -> None:
        route_output()
        if not self.is_open:
            self.is_open = True
            self.dispatcher.open()

    def close(self) -> None:
        """Take no more calls, and wait for those in flight: they are paid for."""
        if self.is_open:
            self.is_open = self._is_drained = False
            self.dispatcher.close()
            with self._changed:
                while not (self._is_drained or self._is_halted):
                    self._changed.wait(_POLL)
            restore_output()

    def result(self, job: Job, *, again: bool = False) -> Record:
        """Wait for a trial's record. Raises `Halted` if none will come."""
        if again:
            self._results.pop(job, None)
        if job not in self._results:
            self.dispatcher.demand(job, again)
            with self._changed:
                self._awaited = job
                while job not in self._results:
                    if self._is_halted:
                        raise Halted
                    self._changed.wait(_POLL)
        if self._busy and time.monotonic() > self._turn_ends:
            self._give_way()
        return self._results[job]

    def start(self, job: Job, checkpoints: Json) -> None:
        with self._changed:
            self._busy += 1
            if self._busy > self._threads:
                self._threads += 1
                threading.Thread(target=self._serve, name="arena-call", daemon=True).start()
        self._inbox.put((job, checkpoints))

    def settle(self, job: Job, record: Record) -> None:
        with self._changed:
            self._results[job] = record
            if job == self._awaited:
                self._changed.notify_all()

    def drained(self) -> None:
        with self._changed:
            self._is_drained = True
            self._changed.notify_all()

    def halt(self) -> None:
        with self._changed:
            self._is_halted = True
            self._changed.notify_all()
            for _ in range(self._threads):
                self._inbox.put(None)

    def _give_way(self) -> None:
        """Side by side, items and instant calls lose a third of their time passing the GIL."""
        for _ in range(_TICKS_A_PAUSE):
            before = len(self._results)
            time.sleep(_TICK)
            if len(self._results) - before < _POURING:
                break
        self._turn_ends = time.monotonic() + _TURN

    def _serve(self) -> None:
        while (work := self._inbox.get()) and not self._is_halted:
            job, checkpoints = work
            runner = self.runners[job.run]
            record = runner.run(
                runner.plan.trials[job.trial_index],
                self.folders[job.run],
                self.dispatcher,
                checkpoints,
                partial(self.dispatcher.checkpoint, job),
            )
            with self._changed:
                self._busy -= 1
            self.dispatcher.finish(job, record)
