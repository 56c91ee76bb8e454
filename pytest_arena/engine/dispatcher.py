"""Decides which trial is asked next and where, and journals each result as it comes in.

There is one dispatcher however many processes run. A trial goes to whichever executor is least
busy, not to the one that holds its item, and every result goes to all of them. So calls run
ahead of their items under any xdist scheduler, and each is made once.
"""

import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from pytest_arena.engine.limits import Limits
from pytest_arena.engine.plan import Plan
from pytest_arena.engine.protocol import Job, ToExecutor
from pytest_arena.files import display_path
from pytest_arena.records import Json, Record, Trial
from pytest_arena.reports.gates import EarlyStop
from pytest_arena.store.journal import Journal


@dataclass(eq=False)
class Seat:
    """One executor, as the dispatcher sees it."""

    executor: ToExecutor
    is_open: bool = False
    is_draining: bool = False
    jobs: set[Job] = field(default_factory=set)
    #: Its one job was in flight when a worker died, and now runs alone.
    tries_suspect: bool = False


@dataclass
class OpenRun:
    plan: Plan
    journal: Journal
    early_stop: EarlyStop | None
    #: Trials that have a result or are in flight.
    begun: int = 0
    #: For a domain that keeps to one process: which.
    home: Seat | None = None
    stopped: str = ""


class Dispatcher:
    def __init__(
        self, runs: Mapping[str, OpenRun], jobs: Iterable[Job], processes: int, max_failures: int
    ) -> None:
        self.runs = runs
        self.limits = Limits(run.plan.settings for run in runs.values())
        self._lock = threading.RLock()
        self._processes = processes
        self._seats: list[Seat] = []
        self._queue: OrderedDict[Job, None] = OrderedDict()
        self._demanded: list[Job] = []
        self._suspects: deque[Job] = deque()
        self._settled: dict[Job, Record] = {}
        #: With -x, running ahead ends at the first failure that pytest is going to meet.
        self._failures_left = max_failures or float("inf")
        self._is_over = False
        for job in jobs:
            self._admit(job)
        for name in runs:
            self._stop_if_decided(name)

    def join(self, executor: ToExecutor) -> Seat:
        with self._lock:
            self._seats.append(seat := Seat(executor))
            for job, record in self._settled.items():
                executor.settle(job, record)
            return seat

    def set_open(self, seat: Seat, is_open: bool) -> None:
        with self._lock:
            seat.is_open, seat.is_draining = is_open, not is_open
            self._dispatch()

    def demand(self, job: Job, again: bool) -> None:
        with self._lock:
            if again and job in self._settled:
                del self._settled[job]
                self._queue[job] = None
            elif not (job in self._settled or job in self._queue or self._is_under_way(job)):
                self._admit(job)
            if job in self._queue and self.runs[job.run].stopped:
                self._give_up(job)
            elif job in self._queue:
                self._demanded.append(job)
                if again:
                    self._queue.move_to_end(job, last=False)
                self._dispatch()

    def checkpoint(self, job: Job, name: str, state: Json) -> None:
        with self._lock:
            self._write(job, lambda journal, trial: journal.add_checkpoint(trial, name, state))

    def judge(self, job: Job, failure: str | None) -> None:
        """Note what a marked test made of an answer."""
        with self._lock:
            self._write(job, lambda journal, trial: journal.add_judgement(trial, failure))
            self._stop_if_decided(job.run)
            self._dispatch()

    def skip(self, job: Job) -> None:
        """The trial's item was skipped, so it is not to be asked, or scored if it has been."""
        with self._lock:
            self._write(job, Journal.skip)
            self._queue.pop(job, None)
            self._stop_if_decided(job.run)
            self._dispatch()

    def finish(self, seat: Seat, job: Job, record: Record) -> None:
        with self._lock:
            if job in seat.jobs:
                seat.jobs.remove(job)
                seat.tries_suspect = False
                self._conclude(job, record)
                self._dispatch()

    def lose(self, seat: Seat, *, in_a_test: bool) -> bool:
        """An executor's process is gone. Returns whether calls were in flight there.

        Any of them may be the cause, so each is tried again alone. Only one that takes a worker
        down by itself, while no test's own code runs there, is an error.
        """
        with self._lock:
            self._seats.remove(seat)
            for run in self.runs.values():
                run.home = None if run.home is seat else run.home
            lost, seat.jobs = sorted(seat.jobs), set()
            for job in lost:
                if seat.tries_suspect and not in_a_test:
                    record = Record(outcome="error", message="the agent killed its worker process")
                    plan = self.runs[job.run].plan
                    trial = plan.trials[job.trial_index]
                    self._conclude(job, record.assign(plan.samples[trial.sample_id], trial))
                elif self.runs[job.run].stopped:
                    self._give_up(job)
                else:
                    self._suspects.append(job)
            self._dispatch()
            return bool(lost)

    def stop(self, reason: str, names: Iterable[str] | None = None) -> None:
        """Start nothing more, in the named runs or in all. Calls in flight may still finish."""
        with self._lock:
            if names is None:
                self.limits.refuse(reason)
            for name in self.runs if names is None else names:
                self.runs[name].stopped = self.runs[name].stopped or reason
            for job in [*self._queue, *self._suspects]:
                if self.runs[job.run].stopped:
                    self._give_up(job)

    def end(self, reason: str) -> None:
        """Take no more results, so that the reports can be written."""
        self.limits.refuse(reason)
        with self._lock:
            if self._is_over:
                return
            self._is_over = True
            for seat in self._seats:
                seat.executor.halt()
            for run in self.runs.values():
                if not all(map(run.journal.run.result, run.journal.run.trials())):
                    run.journal.stop(run.stopped or reason)

    def _admit(self, job: Job) -> None:
        run = self.runs[job.run]
        if record := run.journal.run.records.get(run.plan.trials[job.trial_index]):
            run.begun += 1
            self._settle(job, record)
        else:
            self._queue[job] = None

    def _is_under_way(self, job: Job) -> bool:
        return job in self._suspects or any(job in seat.jobs for seat in self._seats)

    def _conclude(self, job: Job, record: Record) -> None:
        if record.outcome == "not_run":
            if record.usage.calls:
                self._write(job, lambda journal, trial: journal.abandon(trial, record.usage))
            self.stop(record.message)
            self._give_up(job)
        elif self._write(job, lambda journal, _: journal.add_record(record)):
            self._settle(job, record)
            self._stop_if_decided(job.run)
        else:
            self._give_up(job)

    def _write(self, job: Job, write: Callable[[Journal, Trial], None]) -> bool:
        run = self.runs[job.run]
        if self._is_over:
            return False
        try:
            write(run.journal, run.plan.trials[job.trial_index])
        except OSError as error:
            self.stop(
                f"{display_path(run.journal.path)} cannot be written: {error.strerror}. Make room"
            )
            return False
        return True

    def _settle(self, job: Job, record: Record) -> None:
        self._settled[job] = record
        if record.outcome not in ("passed", "not_run") and not record.advisory:
            self._failures_left -= (
                record.outcome == "error" or not self.runs[job.run].plan.judged_by_test
            )
        for seat in self._seats:
            seat.executor.settle(job, record)

    def _give_up(self, job: Job) -> None:
        self._queue.pop(job, None)
        if job in self._suspects:
            self._suspects.remove(job)
        self._settle(job, Record(outcome="not_run", message=self.runs[job.run].stopped))

    def _stop_if_decided(self, name: str) -> None:
        run = self.runs[name]
        if run.early_stop and not run.stopped:
            run.early_stop.advance(run.journal.run.result)
            if run.early_stop.verdict is not None:
                self.stop("the gate was decided early", [name])

    def _dispatch(self) -> None:
        while not self._is_over and self._start_next():
            pass
        for seat in self._seats:
            if seat.is_draining and not seat.jobs:
                seat.is_draining = False
                seat.executor.drained()

    def _start_next(self) -> bool:
        if (job := self._next_job()) is None:
            return False
        run = self.runs[job.run]
        in_flight = sum(len(seat.jobs) for seat in self._seats)
        if in_flight >= max(run.plan.settings.num_workers, self._processes):
            return False
        seats = [seat for seat in self._seats if seat.is_open and not seat.tries_suspect]
        if run.home in seats or (run.home and run.home.jobs):
            seats = [seat for seat in seats if seat is run.home]
        seat = min(seats, key=lambda seat: len(seat.jobs), default=None)
        if seat is None or (self._suspects and seat.jobs):
            return False
        if self._suspects:
            self._suspects.popleft()
            seat.tries_suspect = True
        else:
            del self._queue[job]
            run.begun += 1
        run.home = seat if run.plan.domain.single_process else None
        seat.jobs.add(job)
        trial = run.plan.trials[job.trial_index]
        seat.executor.start(job, run.journal.run.checkpoints.get(trial, {}))
        return True

    def _next_job(self) -> Job | None:
        if self._suspects:
            return self._suspects[0]
        self._demanded = [job for job in self._demanded if job in self._queue]
        for job in self._demanded:
            # Early stopping keeps to its own order, for as long as anything runs ahead.
            if not self.runs[job.run].early_stop or self._failures_left <= 0:
                return job
        if not self._queue or self._failures_left <= 0:
            return None
        job = next(iter(self._queue))
        run = self.runs[job.run]
        if test := run.early_stop:
            # Calls far ahead of the test would be paid for and never looked at.
            reach = test.trials_seen + test.case_size + 2 * run.plan.settings.num_workers
            if run.begun >= reach and any(seat.jobs for seat in self._seats):
                return None
        return job


class LocalLink:
    """The dispatcher, as one executor sees it."""

    def __init__(self, dispatcher: Dispatcher, executor: ToExecutor) -> None:
        self._dispatcher = dispatcher
        self.seat = dispatcher.join(executor)
        self.acquire, self.release = dispatcher.limits.acquire, dispatcher.limits.release
        self.demand, self.checkpoint = dispatcher.demand, dispatcher.checkpoint

    def open(self) -> None:
        self._dispatcher.set_open(self.seat, True)

    def close(self) -> None:
        self._dispatcher.set_open(self.seat, False)

    def finish(self, job: Job, record: Record) -> None:
        self._dispatcher.finish(self.seat, job, record)
