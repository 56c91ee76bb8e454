"""A run's life: open, dispatch, finish, publish. pytest and `evaluate()` are two shells over it."""

from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_arena.engine.dispatcher import Dispatcher, LocalLink, OpenRun
from pytest_arena.engine.folders import run_folders, top_folder
from pytest_arena.engine.opening import Opening
from pytest_arena.engine.plan import Plan
from pytest_arena.engine.protocol import Job
from pytest_arena.engine.provenance import provenance
from pytest_arena.engine.rescoring import require_one_agent_each
from pytest_arena.engine.worker import Worker
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.importing import describe_failure
from pytest_arena.reports.early_stop import early_stop_of
from pytest_arena.reports.publishing import publish, publish_index
from pytest_arena.reports.summary import Summary
from pytest_arena.store.run import Run


@dataclass(frozen=True)
class Ending:
    """How one run ended."""

    run: Run
    folder: Path
    #: None if the reports could not be written.
    summary: Summary | None
    #: Why they could not, or why the run was refused midway.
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
        processes: int = 1,
        max_failures: int = 0,
    ) -> None:
        """Jobs that are `on_request` do not run ahead. `left_out_by` names what picked the jobs."""
        listed, in_order = list(plans.values()), sorted(jobs)
        try:
            self.top = top_folder(listed)
            self.folders = run_folders(self.top, listed)
        except OSError as error:
            raise ArenaError(f"The output folder cannot be used: {error}") from None
        about = {"run": provenance(self.top.name, listed[0].suite.home), "left_out_by": left_out_by}
        openings = {}
        for name, plan in plans.items():
            trials = [plan.trials[job.trial_index] for job in in_order if job.run == name]
            openings[name] = Opening(plan, trials, self.folders[name], about)
        require_one_agent_each((plans[n], o.answers) for n, o in openings.items() if o.answers)
        with ExitStack() as opened:
            journals = {name: opened.enter_context(openings[name].checked()) for name in plans}
            for name, opening in openings.items():
                opening.begin(journals[name])
        runs = {
            name: OpenRun(plans[name], journal, early_stop_of(journal.run))
            for name, journal in journals.items()
        }
        # Early stopping needs its plan's order, whatever order other plugins gave the items.
        ordered = in_order if any(plan.settings.early_stop for plan in listed) else jobs
        ahead = [job for job in ordered if job not in on_request]
        self._workers: list[Worker] = []
        self.dispatcher = Dispatcher(runs, ahead, processes, max_failures)

    def attach(self, worker: Worker) -> None:
        """Give work to a worker in this process."""
        worker.dispatcher, worker.folders = LocalLink(self.dispatcher, worker), self.folders
        self._workers.append(worker)

    def finish(self, reason: str, reword: Callable[[str], str] = str) -> dict[str, Ending]:
        """Write every report. `reason` says why any trial that is left was not run.

        `reword` puts our messages into the terms of the shell, such as keywords for options.
        """
        for run in self.dispatcher.runs.values():
            run.stopped = reword(run.stopped)
        self.dispatcher.end(reason)
        for worker in self._workers:  # whose connections may hold the last file descriptors
            worker.shut_down()
        endings = {name: _publish(run, reword) for name, run in self.dispatcher.runs.items()}
        with suppress(OSError):  # the runs' own reports have then failed too, and said so
            publish_index(self.top)
        return endings


def _publish(run: OpenRun, reword: Callable[[str], str]) -> Ending:
    journal, folder = run.journal, run.journal.path.parent
    try:
        summary = publish(journal.run, run.plan.domain, folder, reword=reword)
    except Exception as error:  # a full disk, or a fault in a user's own domain
        cause = error.strerror if isinstance(error, OSError) else describe_failure(error)
        problem = (
            f"{f'The run stopped: {run.stopped}. ' if run.stopped else ''}"
            f"The reports cannot be written: {cause}. The finished answers are safe in "
            f"{display_path(journal.path)}."
        )
        return Ending(journal.run, folder, None, problem)
    finally:
        journal.close()
    refusal = f"In {run.plan.name}, {run.stopped}." if run.is_refused else ""
    return Ending(journal.run, folder, summary, refusal)
