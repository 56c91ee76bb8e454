"""Decides which trial runs next and where, and journals what comes back.

There is one dispatcher however many processes run. A trial goes to whichever worker is least
busy, not to the one that holds its item, and every result goes to all of them. So calls run
ahead of their items under any xdist scheduler, and each is made once.
"""

import threading
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterable, Mapping
from itertools import chain, islice
from typing import TYPE_CHECKING, cast

from pytest_arena.core.files import display_path
from pytest_arena.core.records import TEST, Call, Record, Usage
from pytest_arena.core.roles import MAIN, UNCLAIMED
from pytest_arena.schedule.limits import Limits
from pytest_arena.schedule.progress import Progress
from pytest_arena.schedule.protocol import Job, JobEvents, ToWorker
from pytest_arena.schedule.sharing import answers_in, askers_first, most_answers, siblings_of
from pytest_arena.schedule.state import OpenRun, WorkerState
from pytest_arena.store.events import Event, Noticed, Scored
from pytest_arena.store.journal import Journal
from pytest_arena.usercode.context import Charge

if TYPE_CHECKING:
    from pytest_arena.schedule.racing import Loser

_MOST_SPARES = 128


class Dispatcher:
    def __init__(
        self,
        runs: Mapping[str, OpenRun],
        jobs: Iterable[Job],
        processes: int,
        max_failures: int,
        limits: Limits | None = None,
    ) -> None:
        self.runs = runs
        self.limits = limits or Limits([run.plan for run in runs.values()], processes)
        self._lock = threading.RLock()
        self._processes = processes
        self._workers: list[WorkerState] = []
        #: Each endpoint and stage has its own queue, so that one which must wait holds up no other.
        self._queues: dict[tuple[str, str | None], OrderedDict[Job, None]] = {
            (run.endpoint, run.stage): OrderedDict() for run in runs.values()
        }
        most = max(processes, *(run.plan.settings.num_workers for run in runs.values()))
        self._room = most * len({run.endpoint for run in runs.values()})
        self._requested: list[Job] = []
        #: The trials that are to run within their items, each with the worker that has the item.
        self._claims: dict[Job, WorkerState] = {}
        self._suspects: deque[Job] = deque()
        self.delivered: dict[Job, Record] = {}
        #: With -x, running ahead ends at the first failure that pytest is going to meet.
        self._failures_left = max_failures or float("inf")
        self._is_over = False
        #: A trial met Ctrl-C, or its debugger was quit.
        self.is_interrupted = False
        self.progress = Progress()
        self._budget = self.limits.budget
        #: Not where each result bears on what may start next, nor once a batch has been lost.
        self._gives_spares = not (max_failures or self._budget.is_capped)
        self._budget.begin({name: run.journal.run for name, run in runs.items()})
        self._siblings = siblings_of({name: run.plan for name, run in runs.items()})
        for job in askers_first(jobs, self._siblings):
            self._admit(job)
        self.progress.start()
        for name in runs:
            self._stop_if_decided(name)
        self._stop_if_spent()

    def join(self, worker: ToWorker) -> WorkerState:
        with self._lock:
            self._workers.append(state := WorkerState(worker))
            worker.deliver(self.delivered)
            return state

    def set_stage(self, state: WorkerState, stage: str | None) -> None:
        with self._lock:
            state.stage, state.is_draining = stage, stage is None
            self._dispatch()

    def claim(self, state: WorkerState, job: Job, again: bool) -> None:
        with self._lock:
            if again or job not in self.delivered:
                self._claims[job] = state
            self.request(job, again)
            self._dispatch()

    def request(self, job: Job, again: bool) -> None:
        with self._lock:
            queue = self._queue_of(job)
            if again and job in self.delivered:
                self.progress.redo(self.runs[job.run].plan, self.delivered.pop(job))
                queue[job] = None
            elif not (job in self.delivered or job in queue or self._is_under_way(job)):
                self._admit(job)
            if job in queue and self.runs[job.run].stopped:
                self._give_up(job)
            elif job in queue:
                self._requested.append(job)
                if again:
                    queue.move_to_end(job, last=False)
                self._dispatch()

    def confirm(self, state: WorkerState, job: Job) -> None:
        with self._lock:
            refusal = self._budget.refusal if self.runs[job.run].is_unmetered else ""
            record = Record(outcome="not_run", message=refusal) if refusal else self.delivered[job]
            state.worker.deliver({job: record})

    def charge(self, job: Job, charge: Charge) -> None:
        with self._lock:
            self._budget.charge(job, charge)
            self.runs[job.run].is_unmetered |= charge.kind == "unmetered" and charge.cost != 0
            self._stop_if_spent()

    def write_off(self, job: Job | None, role: str, usage: Usage) -> None:
        with self._lock:
            under_way = (job for state in self._workers for job in state.jobs)
            job = job or next(under_way, Job(next(iter(self.runs)), 0))
            self._write(job, lambda journal, _: journal.write_off(role, usage))
            self.progress.spend(usage)
            if role == UNCLAIMED:
                self._budget.charge_unclaimed(usage.cost)
                for run in self.runs.values():
                    run.is_unmetered |= usage.cost != 0
                self._stop_if_spent()

    def log(self, job: Job, *events: Event) -> None:
        with self._lock:
            notices = self.runs[job.run].journal.run.notices
            if news := [e for e in events if not (isinstance(e, Noticed) and e.text in notices)]:
                self._journal([(job, news)])

    def skip(self, job: Job) -> None:
        """The trial's item was skipped, so it is not to be asked, or scored if it has been."""
        with self._lock:
            self._write(job, Journal.skip)
            if job in self._queue_of(job):
                self.progress.total -= 1
            self._withdraw(job)
            self._stop_if_decided(job.run)
            self._dispatch()

    def expect_failure(self, job: Job) -> None:
        with self._lock:
            self._write(job, Journal.xfail)

    def finish(self, state: WorkerState, job: Job, events: list[Event], wants_spares: bool) -> None:
        record = cast(Record, events[-1])
        with self._lock:
            if job in state.jobs:
                state.jobs.remove(job)
                state.tries_suspect, state.wants_spares[job.run] = False, wants_spares
                state.threads[self.runs[job.run].endpoint] -= 1
                if record.outcome == "not_run":
                    self.log(job, *events[:-1])
                    self._stop_for(job, record)
                else:
                    self._conclude([(job, events)])
                self._budget.finish(job, record)
                self._dispatch()

    def hand_in(self, state: WorkerState, results: list[JobEvents], unplayed: list[Job]) -> None:
        with self._lock:
            if state not in self._workers:
                return
            state.jobs.difference_update(unplayed, [job for job, _ in results])
            if results:
                self._conclude(results)
            self._take_back(unplayed)
            self._dispatch()

    def lose(self, state: WorkerState, *, in_a_test: bool) -> bool:
        """A worker's process is gone. Returns whether trials were under way there.

        Any of them may be the cause, so each is tried again alone. Only one that takes a worker
        down by itself, while no test's own code runs there, is an error. A trial within its item
        was alone already. A batch is too many to try so, and is first run again without spares.
        """
        with self._lock:
            self._workers.remove(state)
            for run in self.runs.values():
                run.home = None if run.home is state else run.home
            self._claims = {job: by for job, by in self._claims.items() if by is not state}
            lost, state.jobs = sorted(state.jobs), set()
            self._write_off_lost(lost, state.threads.copy())
            if len(lost) > state.threads.total():
                self._gives_spares = False
                self._take_back(lost)
            else:
                self._suspect(lost, was_alone=state.tries_suspect and not in_a_test)
            self._dispatch()
            return bool(lost)

    def stop(self, reason: str, names: Iterable[str] | None = None) -> None:
        """Start nothing more, in the named runs or in all. Trials under way may still finish."""
        with self._lock:
            if names is None:
                self.limits.refuse(reason)
            going = [run for name in names or self.runs if not (run := self.runs[name]).stopped]
            for run in going:
                run.stopped = reason
            for run in going:
                if run.race and run.race.is_on and run.plan.name in run.race.alive:
                    self.stop(f"the race needs {run.plan.entry}: {reason}", run.race.alive)
            if going:
                for job in list(chain(*self._queues.values(), self._suspects)):
                    if self.runs[job.run].stopped:
                        self._give_up(job)

    def end(self, reason: str) -> None:
        """Take no more results, so that the reports can be written."""
        self.limits.refuse(reason)
        with self._lock:
            if self._is_over:
                return
            self._is_over = True
            for state in self._workers:
                state.worker.halt()
            for queue in self._queues.values():
                queue.clear()  # which frees its room for the reports
            for run in self.runs.values():
                stored = run.journal.run
                if not all(map(stored.result, stored.selected - stored.skipped)):
                    run.journal.stop(run.stopped or reason)

    def _queue_of(self, job: Job) -> OrderedDict[Job, None]:
        run = self.runs[job.run]
        return self._queues[run.endpoint, run.stage]

    def _admit(self, job: Job) -> None:
        run = self.runs[job.run]
        self.progress.total += 1
        stored, trial = run.journal.run, run.plan.trials[job.trial_index]
        if record := stored.records.get(trial):
            run.begun += 1
            if run.stage is None and run.plan.is_marked:  # whose test's verdict is kept too
                record = stored.result(trial) or record
                self.progress.add_score(run.plan, record.score)
            self._deliver({job: record})
        else:
            self._queue_of(job)[job] = None

    def _take_back(self, jobs: list[Job]) -> None:
        for job in reversed(jobs):
            run, queue = self.runs[job.run], self._queue_of(job)
            run.begun -= 1
            if run.plan.trials[job.trial_index] in run.journal.run.skipped:
                self.progress.total -= 1
            elif run.stopped:
                self._give_up(job)
            else:
                queue[job] = None
                queue.move_to_end(job, last=False)

    def _is_under_way(self, job: Job) -> bool:
        return job in self._suspects or any(job in state.jobs for state in self._workers)

    def _stop_for(self, job: Job, not_run: Record) -> None:
        cause = not_run.details or {}
        self.runs[job.run].is_refused |= "refused" in cause
        self.is_interrupted |= "interrupted" in cause
        self.stop(not_run.message, None if self.is_interrupted else [job.run])
        self._give_up(job)

    def _conclude(self, results: list[JobEvents]) -> None:
        """They are all of one run."""
        if not self._journal(results):
            for job, _ in results:
                self._give_up(job)
            return
        run = self.runs[results[0][0].run]
        self._deliver({job: cast(Record, events[-1]) for job, events in results})
        self._stop_if_decided(run.plan.name)
        for job, _ in results:
            if not (run.plan.is_marked or job in self._siblings):
                run.journal.run.compact(run.plan.trials[job.trial_index])

    def _journal(self, news: list[JobEvents]) -> bool:
        """They are all of one run, and take one write."""
        first = news[0][0]
        trials = self.runs[first.run].plan.trials
        by_trial = {trials[job.trial_index]: events for job, events in news}
        is_written = self._write(first, lambda journal, _: journal.add_all(by_trial))
        for job, events in news:
            for event in events:
                if isinstance(event, Call):
                    self.progress.spend(event.spent)
                elif isinstance(event, Scored):
                    self._count_score(job, event)
        return is_written

    def _count_score(self, job: Job, event: Scored) -> None:
        if event.name == TEST:
            self.progress.add_score(self.runs[job.run].plan, event.score.value)
            self._stop_if_decided(job.run)
            self._dispatch()
        elif self._budget.is_capped:
            self._charge_scorer(job, event)

    def _write(self, job: Job, write: Callable[..., None], *events: Event) -> bool:
        """`write` gets the job's journal and its trial, and then the events."""
        run = self.runs[job.run]
        if self._is_over:
            return False
        try:
            write(run.journal, run.plan.trials[job.trial_index], *events)
        except (OSError, MemoryError) as error:
            cause = getattr(error, "strerror", None) or "there is no memory left"
            self.stop(f"{display_path(run.journal.path)} cannot be written: {cause}. Make room")
            return False
        return True

    def _deliver(self, records: dict[Job, Record]) -> None:
        self.delivered |= records
        for job, record in records.items():
            self._claims.pop(job, None)
            self.progress.add(plan := self.runs[job.run].plan, record)
            is_wrong = record.outcome in ("wrong", "invalid") and not plan.is_marked
            if (is_wrong or record.outcome == "error") and not record.advisory:
                self._failures_left -= 1
        for state in self._workers:
            state.worker.deliver(records)

    def _withdraw(self, job: Job) -> None:
        self._queue_of(job).pop(job, None)
        if job in self._suspects:
            self._suspects.remove(job)

    def _give_up(self, job: Job) -> None:
        self._withdraw(job)
        self._deliver({job: Record(outcome="not_run", message=self.runs[job.run].stopped)})

    def _fail(self, job: Job, message: str) -> None:
        plan = self.runs[job.run].plan
        trial, record = plan.trials[job.trial_index], Record(outcome="error", message=message)
        self._conclude([(job, [record.assign(plan.samples[trial.sample_id], trial)])])

    def _stop_if_decided(self, name: str) -> None:
        run = self.runs[name]
        if run.early_stop and not run.stopped:
            run.early_stop.advance(run.journal.run.result)
            if run.early_stop.verdict is not None:
                self.stop("the gate was decided early", [name])
        if run.race:
            for loser in run.race.advance():
                self._drop(loser)

    def _stop_if_spent(self) -> None:
        """Other runs go on until they need a request, since their answers may be stored."""
        if reason := self._budget.refusal:
            self.limits.refuse(reason)
            if names := [name for name, run in self.runs.items() if run.is_unmetered]:
                self.stop(reason, names)

    def _charge_scorer(self, job: Job, event: Scored) -> None:
        """The user's scorer may have paid for a request before it failed."""
        run = self.runs[job.run]
        if any(each.name == event.name and not each.is_built_in for each in run.plan.scorers):
            run.is_unmetered |= event.score.error
            self.charge(job, Charge(event.name, 0.0, "failure" if event.score.error else "answer"))

    def _write_off_lost(self, lost: list[Job], threads: Counter[str]) -> None:
        """Nobody is left to say what each thread's last call cost. A batch's others were free."""
        for job in lost:
            run = self.runs[job.run]
            if run.plan.agents[MAIN].is_asked and threads[run.endpoint]:
                self.charge(job, Charge(MAIN, 0.0, "failure"))
                if not answers_in(run.journal.run, run.plan.trials[job.trial_index]):
                    self.write_off(job, MAIN, Usage(calls=1, cost=None))
                    threads[run.endpoint] -= 1
            self._budget.finish(job, Record(outcome="error"))

    def _suspect(self, lost: list[Job], *, was_alone: bool) -> None:
        for job in lost:
            run = self.runs[job.run]
            if run.stage is None or was_alone:
                self._fail(job, "the agent killed its worker process")
            elif run.stopped:
                self._give_up(job)
            elif run.plan.trials[job.trial_index] not in run.journal.run.skipped:
                self._suspects.append(job)

    def _drop(self, loser: "Loser") -> None:
        if self._write(Job(loser.run, 0), lambda journal, _: journal.drop_out(*loser[1:])):
            self.stop("it was dropped from the race", [loser.run])

    def _dispatch(self) -> None:
        while self._has_room() and any(map(self._start, self._candidates())):
            pass
        for state in self._workers:
            if state.is_draining and not state.jobs:
                state.is_draining = False
                state.worker.drained()

    def _threads_at(self, endpoint: str) -> int:
        return sum(state.threads[endpoint] for state in self._workers)

    def _all_threads(self) -> int:
        return sum(state.threads.total() for state in self._workers)

    def _has_room(self) -> bool:
        return not self._is_over and self._all_threads() < self._room

    def _candidates(self) -> list[Job]:
        """The jobs that may start next, the most urgent first."""
        stages = [state.stage for state in self._workers if state.stage is not None]
        for job in self._suspects:
            if self.runs[job.run].stage in stages or job in self._claims:
                return [job]
        if self._requested:
            self._requested = [job for job in self._requested if job in self._queue_of(job)]
        if self._failures_left <= 0:
            return self._requested
        near = []
        for (_, stage), queue in self._queues.items():
            if queue and stage in stages and not self._is_far_ahead(head := next(iter(queue))):
                near.append(head)
        if not self._requested:
            return near
        # Early stopping and races keep to their own order, for as long as anything runs ahead.
        urgent = [
            job
            for job in self._requested
            if job in self._claims or not self.runs[job.run].keeps_order
        ]
        # A marked test's verdict comes from its item, which may be behind one that waits.
        stalled = not (near or self._all_threads())
        return urgent + (self._requested if stalled else near)

    def _is_far_ahead(self, job: Job) -> bool:
        """Calls far ahead of a sequential test may be paid for and never looked at."""
        run = self.runs[job.run]
        if (test := run.early_stop) is None:
            return run.race is not None and run.race.is_far_ahead(run.plan.trials[job.trial_index])
        reach = test.trials_seen + test.case_size + 2 * run.plan.settings.num_workers
        return run.begun >= reach and self._threads_at(run.endpoint) > 0

    def _start(self, job: Job) -> bool:
        run = self.runs[job.run]
        if self._threads_at(run.endpoint) >= max(run.plan.settings.num_workers, self._processes):
            return False
        if not self._budget.has_room_in(job.run):
            return False
        siblings = self._siblings.get(job, ())
        if siblings and any(
            sibling in state.jobs for sibling in siblings for state in self._workers
        ):
            return False
        state, is_suspect = self._claims.get(job) or self._least_busy(run), job in self._suspects
        if state is None or (is_suspect and state.jobs):
            return False
        if is_suspect:
            self._suspects.remove(job)
            state.tries_suspect = True
        else:
            del self._queue_of(job)[job]
            run.begun += 1
            if siblings and self._take_from_siblings(job):
                return True
        run.home = state if run.plan.domain.single_process else None
        state.threads[run.endpoint] += 1
        spares = self._take_spares(job, state) if state.wants_spares.get(job.run) else []
        state.jobs.update([job, *spares])
        stored, trials = run.journal.run, run.plan.trials
        kept = stored.kept(trials[job.trial_index])
        self._budget.start(job, kept)
        state.worker.start(job, kept, [(s, stored.kept(trials[s.trial_index])) for s in spares])
        return True

    def _take_spares(self, job: Job, state: WorkerState) -> list[Job]:
        """Enough is left for every thread. A trial that must run alone, or in order, has none."""
        run, queue = self.runs[job.run], self._queue_of(job)
        if not self._gives_spares or run.keeps_order or state.tries_suspect or job in self._claims:
            return []
        room = min(_MOST_SPARES + state.threads.total() - len(state.jobs), len(queue) - self._room)
        ahead = islice(queue, max(room, 0))
        spares = [each for each in ahead if each.run == job.run and each not in self._siblings]
        for spare in spares:
            del queue[spare]
        run.begun += len(spares)
        return spares

    def _least_busy(self, run: OpenRun) -> WorkerState | None:
        """Of the workers that could take one of its trials ahead of the item."""
        if run.stage is None:
            return None
        free = [s for s in self._workers if s.stage == run.stage and not s.tries_suspect]
        if run.home and (run.home.jobs or run.home in free):
            free = [state for state in free if state is run.home]
        return min(free, key=lambda state: state.threads.total(), default=None)

    def _take_from_siblings(self, job: Job) -> bool:
        """Journal the answer that another run has. If it got an error instead, so does this job."""
        run = self.runs[job.run]
        stored, trial = run.journal.run, run.plan.trials[job.trial_index]
        if answers_in(stored, trial):
            return False
        others = [sibling for sibling in self._siblings[job] if sibling != job]
        for record in filter(None, map(self.delivered.get, others)):
            if record.is_unanswered and trial not in stored.records:  # a rerun asks afresh
                self._fail(job, record.message)
                return True
        givers = [self.runs[other.run].journal.run for other in others]
        if events := most_answers(givers, trial, with_play=not run.plan.replay_safe):
            self._write(job, Journal.add, *events)
        return False
