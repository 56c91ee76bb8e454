"""A run's life: open, dispatch, finish, publish. pytest and `evaluate()` are two shells over it."""

from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from pytest_arena.analysis.early_stop import early_stop_of
from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.records import Trial
from pytest_arena.plan.plan import Plan, by_owner
from pytest_arena.render.publishing import publish, publish_index, publish_leaderboard
from pytest_arena.render.summary import Published, Summary
from pytest_arena.run.answers import require_one_agent_each
from pytest_arena.run.folders import run_folders, top_folder
from pytest_arena.run.provenance import provenance
from pytest_arena.run.start import Occasion, Start
from pytest_arena.schedule.dispatcher import Dispatcher
from pytest_arena.schedule.limits import Limits
from pytest_arena.schedule.local import LocalLink
from pytest_arena.schedule.protocol import Job
from pytest_arena.schedule.state import OpenRun
from pytest_arena.schedule.worker import Worker
from pytest_arena.store.failures import store_failures
from pytest_arena.store.folders import RESCORED, entries_in
from pytest_arena.store.header import SkippedSuite
from pytest_arena.store.journal import JOURNAL, read_journal
from pytest_arena.store.run import Items, Run


class Ending(Struct, frozen=True):
    """How one run ended, or the entries of one suite."""

    folder: Path
    #: None if the reports could not be written.
    summary: Summary | None
    #: The run, or each entry's by the entry's name.
    runs: Mapping[str, Published] = field(default_factory=dict)
    #: Why the reports could not be written, or why the run was refused midway.
    problem: str = ""


class Session:
    """Opens the folders of some plans, of which `jobs` are to be run, in that order.

    Raises `ArenaError`, having spent nothing, if any of them is refused.
    """

    def __init__(
        self,
        plans: Mapping[str, Plan],
        jobs: Sequence[Job],
        *,
        on_request: Container[Job] = (),
        left_out_by: str = "",
        skipped_suites: Mapping[str, SkippedSuite] | None = None,
        reruns: Mapping[str, list[str]] = {},
        no_gates: bool = False,
        processes: int = 1,
        max_failures: int = 0,
    ) -> None:
        """Jobs that are `on_request` do not run ahead. `left_out_by` names what picked the jobs."""
        listed = list(plans.values())
        if any(plan.settings.race for plan in listed) and not any(p.entry for p in listed):
            raise ArenaError(
                "--arena-race needs several agents. List them under `agents` or `matrix` in the "
                "suite, or add --arena-models A,B."
            )
        if any(p.settings.update_baseline for p in listed) and not any(
            plan.settings.baseline for plan in listed
        ):
            raise ArenaError(
                "--arena-update-baseline needs a file to write. Add `baseline: baseline.jsonl` "
                "to the suite or the marker, or give it as --arena-baseline."
            )
        if len({plan.shard for plan in listed}) > 1:
            raise ArenaError(
                "Suites that run together are merged together, but these differ in `shard`. "
                "Give it as --arena-shard, or run the suites apart."
            )
        in_order = sorted(jobs, key=lambda job: (plans[job.run].owner, job.trial_index))
        try:
            self.top = top_folder(listed)
            self.folders = run_folders(self.top, listed)
        except OSError as error:
            raise ArenaError(f"The output folder cannot be used: {error}") from None
        about = provenance(self.top.name, listed[0].suite.home).replace(no_gates=no_gates)
        occasion = Occasion(about, sorted(plans), left_out_by, dict(skipped_suites or {}), reruns)
        trials: dict[str, list[Trial]] = {name: [] for name in plans}
        for name, index in in_order:
            trials[name].append(plans[name].trials[index])
        starts = {n: Start(plans[n], trials[n], self.folders[n], occasion) for n in plans}
        require_one_agent_each((plans[n], o.answers) for n, o in starts.items() if o.answers)
        with ExitStack() as opened:
            journals = {name: opened.enter_context(starts[name].checked()) for name in plans}
            limits = Limits(listed, processes)
            for name, start in starts.items():
                if (baseline := start.baseline) and baseline.changes:
                    from pytest_arena.run.baseline_scoring import score_again

                    folder = self.folders[name] / RESCORED
                    start.compare_with(score_again(baseline, plans[name], folder, occasion, limits))
            for name, start in starts.items():
                start.begin(journals[name])
        self._journals = journals
        runs = {
            name: OpenRun(plans[name], journal, early_stop_of(journal.run))
            for name, journal in journals.items()
        }
        for entries in by_owner(
            p for p in listed if p.races and not self.is_ungated(p.name)
        ).values():
            from pytest_arena.schedule.racing import Racing  # which loads NumPy

            race = Racing(entries[0], {plan.name: journals[plan.name].run for plan in entries})
            for plan in entries:
                runs[plan.name].race = race
        # A sequential test needs its plan's order, whatever order other plugins gave the items.
        ordered = in_order if any(run.keeps_order for run in runs.values()) else jobs
        #: Those that are this shard's, where it is one.
        self.jobs = [job for job in ordered if plans[job.run].is_due(job.trial_index)]
        ahead = [job for job in self.jobs if job not in on_request]
        self._workers: list[Worker] = []
        self.dispatcher = Dispatcher(runs, ahead, processes, max_failures, limits)
        for name, journal in journals.items():
            if (baseline_scores := journal.run.header.baseline) and baseline_scores.unfinished:
                self.dispatcher.stop(baseline_scores.unfinished, [name])

    def is_ungated(self, name: str) -> bool:
        """True of a run whose samples were picked by their results, whatever gates it has."""
        return self._journals[name].run.header.selection.by_results

    def attach(self, worker: Worker) -> None:
        """Give work to a worker in this process."""
        worker.dispatcher, worker.folders = LocalLink(self.dispatcher, worker), self.folders
        self._workers.append(worker)

    def finish(
        self,
        reason: str,
        reword: Callable[[str], str] = str,
        items: Mapping[str, Items] = {},
        teardowns: Mapping[str, list[str]] = {},
        failures: Sequence[str] = (),
    ) -> dict[str, Ending]:
        """Write every report. The endings go by the names of their suites and marked tests.

        `reason` says why any trial that is left was not run. `reword` puts our messages into
        the terms of the shell, such as keywords for options. A shard keeps each run's `items`.
        Failed `teardowns` fail their run. `failures` are of no run, as an ordinary test's is.
        """
        for run in self.dispatcher.runs.values():
            run.stopped = reword(run.stopped)
            for counters in run.plan.dependencies.counters():
                self.dispatcher.log(Job(run.plan.name, 0), counters)
        for worker in self._workers:
            worker.hand_in()
        self.dispatcher.end(reason)
        for worker in self._workers:  # whose connections may hold the last file descriptors
            worker.shut_down()
        for name, run in self.dispatcher.runs.items():
            with suppress(OSError):  # a merge then takes it for unfinished
                run.journal.fail_teardowns(teardowns.get(name, []))
                if run.plan.shard:
                    run.journal.end_shard(items.get(name, Items()))
        with suppress(OSError):
            store_failures(self.top, failures)
        endings = {name: _publish(run, reword) for name, run in self.dispatcher.runs.items()}
        ranked = (run.plan for run in self.dispatcher.runs.values() if run.plan.entry)
        for owner, plans in by_owner(ranked).items():
            endings[owner] = _rank(plans[0], {plan.entry: endings.pop(plan.name) for plan in plans})
        for run in self.dispatcher.runs.values():
            if run.journal.run.header.rules.writes_file and not run.plan.shard:
                endings[run.plan.owner] = _update_baseline(run, endings[run.plan.owner])
        with suppress(OSError):  # the runs' own reports have then failed too, and said so
            publish_index(self.top)
        return endings

    def amend(self, failures: Sequence[str]) -> None:
        """Have the top folder tell of what failed only after the reports were written."""
        with suppress(OSError):
            store_failures(self.top, failures)
            publish_index(self.top)

    def forget(self) -> None:
        """Let go of the samples and their results, once it has finished."""
        for run in self.dispatcher.runs.values():
            run.plan.samples.clear()
            run.journal.run = Run()
        self.dispatcher.delivered.clear()
        for worker in self._workers:
            worker.results.clear()


def _publish(run: OpenRun, reword: Callable[[str], str]) -> Ending:
    journal, folder = run.journal, run.journal.path.parent
    try:
        published = publish(journal.run, run.plan.domain, folder, reword=reword)
    except (OSError, ArenaError) as error:  # a full disk, or a fault in a user's own domain
        cause = error.strerror if isinstance(error, OSError) else error
        problem = (
            f"{f'The run stopped: {run.stopped}. ' if run.stopped else ''}"
            f"The reports cannot be written: {cause}. The finished answers are safe in "
            f"{display_path(journal.path)}."
        )
        return Ending(folder, None, problem=problem)
    finally:
        journal.close()
    refusal = f"In {run.plan.name}, {run.stopped}." if run.is_refused else ""
    return Ending(folder, published.summary, {run.plan.entry: published}, refusal)


def _update_baseline(run: OpenRun, ending: Ending) -> Ending:
    from pytest_arena.run.baseline_update import update

    if ending.problem or not (ending.summary and (path := run.plan.settings.baseline)):
        return ending
    summary, report = ending.summary, ending.runs[run.plan.entry].report
    try:
        summary.closing.append(update(path, run.journal.path.parent, report, summary.report))
    except ArenaError as error:
        safe = f"The answers are safe in {display_path(ending.folder)}, for a resume."
        return replace(ending, problem=f"{error} {safe}")
    return ending


def _rank(plan: Plan, entries: Mapping[str, Ending]) -> Ending:
    """`plan` is that of any of them. Those that only an earlier start ran are ranked too."""
    folder = entries[plan.entry].folder.parent
    problem = next((ending.problem for ending in entries.values() if ending.problem), "")
    runs = {name: ending.runs[name] for name, ending in entries.items() if ending.summary}
    if len(runs) < len(entries):
        return Ending(folder, None, problem=problem)
    try:
        earlier = {
            other.name: publish(read_journal(other / JOURNAL), plan.domain, other)
            for other in entries_in(folder)[plan.owner]
            if other.name not in entries
        }
        return Ending(folder, publish_leaderboard(folder, runs | earlier), runs, problem)
    except (OSError, ArenaError) as error:
        return Ending(folder, None, problem=f"The leaderboard cannot be written: {error}")
