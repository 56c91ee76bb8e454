"""Runs the trials that the dispatcher hands to this process, and lets items wait for results."""

import queue
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_arena.core.errors import OutOfResources
from pytest_arena.core.records import TEST, Outcome, Record, Score
from pytest_arena.core.roles import JUDGE, UNCLAIMED
from pytest_arena.core.verdicts import Play
from pytest_arena.metering import spans
from pytest_arena.metering.tally import following_threads, unclaimed_in
from pytest_arena.metering.usage import CountingUsage
from pytest_arena.schedule.batches import Batch
from pytest_arena.schedule.bursts import Bursts
from pytest_arena.schedule.link import TrialLink
from pytest_arena.schedule.protocol import Job, JobEvents, ToDispatcher
from pytest_arena.scorers.context import Judge
from pytest_arena.store.events import Event, Noticed, Scored, masked
from pytest_arena.trial.failures import describe_error
from pytest_arena.trial.runner import TrialRunner
from pytest_arena.usercode.importing import Scope
from pytest_arena.usercode.output import routed_output
from pytest_arena.usercode.threads import CallWithin, release_hung_threads, start_thread

if TYPE_CHECKING:
    from pytest_arena.trial.asking import Asking

# On Windows only a wait with a timeout lets Ctrl-C through.
_POLL = 1.0


class Halted(Exception):
    """The run ended while an item was waiting."""


class Worker:
    #: Set once there is a dispatcher to talk to, with each run's folder.
    dispatcher: ToDispatcher
    folders: Mapping[str, Path]

    def __init__(
        self, runners: Mapping[str, TrialRunner], scope: Scope, *, live_output: bool = False
    ) -> None:
        self.runners = runners
        #: For trials whose suites have no timeout.
        self.timeouts: dict[Job, float] = {}
        self.results: dict[Job, Record] = {}
        self._scope, self._live_output = scope, live_output
        self._is_capped = any(r.plan.settings.max_cost is not None for r in runners.values())
        self._unclaimed = unclaimed_in(scope)
        #: What is in force while trials may be under way.
        self._surroundings: ExitStack | None = None
        #: The set of fixtures under which it takes trials. None while it takes none.
        self.stage: str | None = None
        #: The trial that the main thread is to run itself, and once that is granted, its events.
        self._claimed: Job | None = None
        self._granted: list[Event] | None = None
        self._inbox: queue.SimpleQueue[JobEvents | None] = queue.SimpleQueue()
        self._batches = {name: Batch() for name in runners}
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        #: The job, or the number of results, that the main thread waits for.
        self._awaited: Job | int | None = None
        self._bursts = Bursts(on_end=self.hand_in)
        self._threads = 0
        self._most_threads = float("inf")
        self._busy = 0
        self._is_drained = True
        self._is_halted = False

    def enter(self) -> None:
        """Give the process what the user's code needs in it."""
        if self._surroundings is None:
            self._surroundings = ExitStack()
            self._surroundings.enter_context(self._scope)
            self._surroundings.enter_context(routed_output(live=self._live_output))
            self._surroundings.enter_context(following_threads())
            with suppress(OSError):  # the last descriptor is better spent on a call
                self._surroundings.enter_context(self._unclaimed.listening_to_children())
            self.pass_on_unclaimed()

    def open(self, stage: str = "") -> None:
        """Take the trials that need this set of fixtures, which must have been set up."""
        if self.stage != stage:
            self.drain()
            self.enter()
            self.stage = stage
            self.dispatcher.open(stage)

    def pass_on_unclaimed(self) -> None:
        self._unclaimed.send_to(partial(self.dispatcher.write_off, None, UNCLAIMED))

    def drain(self) -> None:
        """Take no more trials, and wait for those under way: they are paid for."""
        if self.stage is not None:
            self.stage, self._is_drained = None, False
            self.dispatcher.close()
            with self._changed:
                while not (self._is_drained or self._is_halted):
                    self._changed.wait(_POLL)

    def hand_in(self) -> None:
        """Pass on what the batches hold: their thread may be in a slow call, or the run ends."""
        for batch in self._batches.values():
            batch.hand_in(self.dispatcher)

    def close(self) -> None:
        self.drain()
        if self._surroundings is not None:
            self._surroundings.close()
            self._surroundings = None

    def shut_down(self) -> None:
        """Leave the process as it was, waiting for nothing but the worlds' teardowns."""
        self.halt()
        self.close()
        self._unclaimed.close()
        with self._scope:  # a teardown needs the variables and the modules that its setup had
            for runner in self.runners.values():
                runner.close()
        release_hung_threads()

    def result(self, job: Job, *, again: bool = False) -> Record:
        """Wait for a trial's record. Raises `Halted` if none will come."""
        self.open(self.runners[job.run].plan.fixtures.stage)
        self._bursts.give_way()
        if again:
            self.results.pop(job, None)
        if job not in self.results:
            self.dispatcher.request(job, again)
            self._await(job)
        is_tested = self.results[job].outcome not in ("error", "not_run", "skipped")
        if self._is_capped and is_tested and self.runners[job.run].plan.is_marked:
            del self.results[job]  # its test may spend, and the money may have run out since
            self.dispatcher.confirm(job)
            self._await(job)
        return self.results[job]

    def claim(self, job: Job, *, again: bool = False) -> Record | None:
        """A trial's record. If it has none, None says that this thread is now to run it.

        That is done by `play_here`, `fail_here`, or `begin_asking` and `end_asking`.
        """
        self.enter()
        if again:
            self.results.pop(job, None)
        if job not in self.results and self._claimed != job:
            self.drain()
            self._claimed = job
            self.dispatcher.claim(job, again)
            self._await(job)
        if (kept := self._granted) is None:
            self._claimed = None
            return self.results[job]
        is_tested = any(isinstance(event, Scored) and event.name == TEST for event in kept)
        return self.play_here(job, None) if is_tested else None  # only scorers are left to run

    def play_here(self, job: Job, call_within: CallWithin | None) -> Record:
        assert self._granted is not None
        try:
            record = self._run(job, self._granted, self._link(job), call_within)
        except OutOfResources as cause:
            record = _without_resources(cause)
        self._end_here(job, record)
        if "interrupted" in (record.details or {}) and record.outcome == "not_run":
            raise KeyboardInterrupt
        self._await(job)
        return self.results[job]

    def fail_here(self, job: Job, message: str) -> Record:
        if self.runners[job.run].plan.is_marked:  # tests that share its answer still ask for one
            self.dispatcher.log(job, Scored(TEST, Score(0.0, False, message, error=True)))
        self._end_here(job, self._unplayed(job, "error", message))
        self._await(job)
        return self.results[job]

    def begin_asking(self, job: Job) -> "tuple[Asking, Judge]":
        assert self._granted is not None
        runner, link = self.runners[job.run], self._link(job)
        trial, folder = runner.plan.trials[job.trial_index], self.folders[job.run]
        return runner.asking(trial, folder, link, self._granted, link.log)

    def end_asking(self, job: Job, play: Play) -> Record:
        assert self._granted is not None
        self._granted.append(play)
        return self.play_here(job, None)

    def let_go(self, stopped: str = "") -> None:
        """End a trial that was claimed and has not been run: it is skipped, or the run stops."""
        if (job := self._claimed) is not None:
            outcome: Outcome = "not_run" if stopped else "skipped"
            self._end_here(job, self._unplayed(job, outcome, stopped or outcome))

    def judge_of(self, job: Job, record: Record) -> Judge:
        link = self._link(job)
        return self.runners[job.run].judge_of(record, self.folders[job.run], link, link.log)

    @contextmanager
    def counting_usage(self, job: Job) -> Iterator[None]:
        """For the body of a marked test."""
        link = self._link(job)
        try:
            with CountingUsage(TEST, JUDGE, link.log, link):
                yield
        finally:
            self._unclaimed.hear_children()

    def wait_for(self, results: int, seconds: float) -> bool:
        """Whether there are so many results, now or within that time."""
        self.open()
        with self._changed:
            self._awaited = results
            return self._changed.wait_for(lambda: len(self.results) >= results, seconds)

    def start(self, job: Job, kept: list[Event], spares: Sequence[JobEvents]) -> None:
        self._batches[job.run].add(spares)
        with self._lock:
            if job == self._claimed:
                self._granted = kept
                self._changed.notify_all()
                return
            self._busy += 1
            needs_thread = self._threads < self._busy and self._threads < self._most_threads
            self._threads += needs_thread
        try:
            if needs_thread:
                start_thread(self._serve, "arena-call")
        except OutOfResources as cause:
            if not self._shed_thread(job, cause):
                with self._changed:
                    self._threads -= 1
                self._finish(job, [_without_resources(cause)])
                return
        self._inbox.put((job, kept))

    def deliver(self, records: Mapping[Job, Record]) -> None:
        with self._lock:
            self.results.update(records)
            if self._awaited in records or self._awaited == len(self.results):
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

    def _await(self, job: Job) -> None:
        with self._changed:
            self._awaited = job
            while job not in self.results and self._granted is None:
                if self._is_halted:
                    raise Halted
                self._changed.wait(_POLL)

    def _unplayed(self, job: Job, outcome: Outcome, message: str) -> Record:
        plan = self.runners[job.run].plan
        trial, record = plan.trials[job.trial_index], Record(outcome=outcome, message=message)
        return masked(record.assign(plan.samples[trial.sample_id], trial))

    def _end_here(self, job: Job, record: Record) -> None:
        self._claimed = self._granted = None
        self.dispatcher.finish(job, [record])

    def _link(self, job: Job, *, holds_back: bool = False) -> TrialLink:
        return TrialLink(
            self.dispatcher,
            job,
            is_capped=self._is_capped,
            free_scorers=self.runners[job.run].plan.free_scorers if holds_back else (),
            in_burst=holds_back and self._bursts.is_on,
        )

    def _serve(self) -> None:
        spare = None
        while (work := spare or self._inbox.get()) and not self._is_halted:
            (job, kept), spare = work, None
            is_alone, started = self._threads == self._most_threads == 1, time.monotonic()
            link = self._link(job, holds_back=True)
            try:
                record = self._run(job, kept, link)
            except OutOfResources as cause:
                if not is_alone:  # what it lacked may have been held by calls that are over now
                    self.dispatcher.log(job, *link.unsent())
                    is_shed = self._shed_thread(job, cause)
                    self._inbox.put(work)
                    if is_shed:
                        return
                    continue
                record = _without_resources(cause)
            if self.runners[job.run].plan.has_code_that_scores:  # whose children may have spent
                self._unclaimed.hear_children()
            events = [*link.unsent(), record]
            goes_on = link.is_instant and record.outcome != "not_run" and self._bursts.is_mine
            if not (goes_on and (spare := self._batches[job.run].swap((job, events)))):
                self._finish(job, events, wants_spares=goes_on)
            self._bursts.after_trial(time.monotonic() - started)
            if not spare and self._leaves():
                return

    def _leaves(self) -> bool:
        """Whether this thread is one too many."""
        with self._lock:
            is_surplus = self._threads > self._most_threads
            self._threads -= is_surplus
            return is_surplus

    def _run(
        self, job: Job, kept: list[Event], link: TrialLink, call_within: CallWithin | None = None
    ) -> Record:
        runner, folder = self.runners[job.run], self.folders[job.run]
        trial, timeout = runner.plan.trials[job.trial_index], self.timeouts.get(job)
        try:
            spans.listen()
            return runner.run(trial, folder, link, kept, link.log, timeout, call_within)
        except Exception as error:  # our own, such as a MemoryError: an item must not wait for ever
            return Record(outcome="not_run", message=describe_error(error).partition("\n")[0])

    def _finish(self, job: Job, events: list[Event], *, wants_spares: bool = False) -> None:
        with self._lock:
            self._busy -= 1
        self._batches[job.run].hand_in(self.dispatcher)
        self.dispatcher.finish(job, events, wants_spares)

    def _shed_thread(self, job: Job, cause: OutOfResources) -> bool:
        """Go on with one thread less now, and with room to spare soon. False if it is the last."""
        with self._changed:
            is_shed = self._threads > 1
            self._threads -= is_shed
            if self._threads < self._most_threads:
                self._most_threads = max(self._threads * 3 // 4, 1)
        text = f"{cause}, so fewer calls were made at once than --arena-num-workers allows"
        self.dispatcher.log(job, Noticed(text))
        return is_shed


def _without_resources(cause: OutOfResources) -> Record:
    return Record(outcome="not_run", message=f"{cause}, not even for one call")
