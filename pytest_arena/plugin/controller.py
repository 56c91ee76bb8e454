"""In the process that the user started: the run folders, the gates and the exit status."""

import errno
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pytest

from pytest_arena.agents.secrets import redactor
from pytest_arena.engine.dispatcher import Dispatcher, LocalLink, OpenRun
from pytest_arena.engine.opening import make_header, open_journal
from pytest_arena.engine.plan import Plan
from pytest_arena.engine.protocol import Job
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.importing import describe_failure
from pytest_arena.plugin.items import ItemRunner, Selected, tag_of
from pytest_arena.plugin.junit import JUnit
from pytest_arena.plugin.terminal import Terminal, WrongStatus
from pytest_arena.reports.publishing import publish, publish_index
from pytest_arena.reports.summary import Summary
from pytest_arena.store.folders import run_folders, top_folder
from pytest_arena.text import clip, printable

_MAX_FAILURE = 2_000
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Controller:
    def __init__(
        self,
        session: pytest.Session,
        plans: Mapping[str, Plan],
        selection: Sequence[Selected],
        skipped: Mapping[str, str],
        processes: int = 1,
    ) -> None:
        self.session, self.config = session, session.config
        self.plans = {entry.run: plans[entry.run] for entry in selection}
        self.dispatcher: Dispatcher | None = None
        self._selection, self._processes = selection, processes
        self._runner: ItemRunner | None = None
        self._top = Path()
        #: How many of the failures that pytest counts are for a gate to judge instead.
        self._excused = 0
        self._ungated_failure = False
        self._first_ids: dict[str, str] = {}
        self.terminal = Terminal(self.config, self.plans, selection, skipped, processes)
        self._junit = JUnit(self.config, self.plans)
        self.config.pluginmanager.register(WrongStatus(self.plans), "arena-status")
        self.config.pluginmanager.register(self, "arena-controller")
        self.config.pluginmanager.register(self.terminal, "arena-terminal")

    def run_in_this_process(self, runner: ItemRunner) -> None:
        self._runner = runner

    def folders(self) -> dict[str, Path]:
        runs = self.dispatcher.runs if self.dispatcher else {}
        return {name: run.journal.path.parent for name, run in runs.items()}

    def begin(self) -> Dispatcher:
        """Open the run folders. Raises a usage error if any run is refused."""
        plans = list(self.plans.values())
        chosen = sorted(self._selection)
        trials = {
            p.name: [p.trials[e.trial_index] for e in chosen if e.run == p.name] for p in plans
        }
        runs: dict[str, OpenRun] = {}
        try:
            self._top = top_folder(plans)
            folders = run_folders(self._top, plans)
            headers = {p.name: make_header(p, trials[p.name], folders[p.name]) for p in plans}
            for name, plan in self.plans.items():
                journal = open_journal(folders[name], plan, headers[name], trials[name])
                runs[name] = OpenRun(plan, journal, journal.run.early_stop())
        except (ArenaError, OSError) as error:
            for run in runs.values():
                run.journal.close()
            raise pytest.UsageError(printable(str(error))) from None
        # Early stopping needs its plan's order, whatever order other plugins gave the items.
        stops_early = any(plan.settings.early_stop for plan in plans)
        entries = chosen if stops_early else self._selection
        jobs = [Job(entry.run, entry.trial_index) for entry in entries if entry.runs_ahead]
        self.dispatcher = Dispatcher(runs, jobs, self._processes, self.config.getoption("maxfail"))
        return self.dispatcher

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        goes_on = not session.testsfailed or self.config.getoption("continue_on_collection_errors")
        if self._runner and self._runner.makes_calls and self.plans and goes_on:
            executor = self._runner.executor
            executor.dispatcher = LocalLink(self.begin(), executor)
            executor.folders = self.folders()
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        counted = self.session.testsfailed
        yield
        if self.dispatcher is None:
            return
        tag = tag_of(report)
        if tag and self.plans[tag.run].is_gated:
            self._excused += self.session.testsfailed - counted
        else:
            self._ungated_failure |= report.failed
        if tag:
            self._first_ids.setdefault(tag.run, report.nodeid)
            self._pass_on(Job(tag.run, tag.trial_index), tag.outcome, report)
        if report.failed and self.session.shouldfail:
            self.dispatcher.stop(str(self.session.shouldfail))

    def pytest_keyboard_interrupt(self) -> None:
        if self.dispatcher:
            self.dispatcher.end(str(self.session.shouldfail or "interrupted"))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        if self.dispatcher:
            self._finish(session)
        try:
            yield
        except OSError as error:  # JUnit's writer, say; its traceback would bury our summary
            if error.errno not in _DISK_FULL:
                raise
            self.terminal.add_failure("pytest", f"pytest cannot write its files: {error.strerror}")
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def _finish(self, session: pytest.Session) -> None:
        assert self.dispatcher is not None
        self.dispatcher.end(str(session.shouldfail or session.shouldstop or "pytest ended first"))
        summaries = {name: self._publish(run) for name, run in self.dispatcher.runs.items()}
        with suppress(OSError):  # the runs' own reports have then failed too, and said so
            publish_index(self._top)
        self.terminal.resume_from = self._top
        failed = self._ungated_failure or session.testsfailed > self._excused
        for name, summary in summaries.items():
            if summary is None:
                failed = True
                continue
            report = summary.report
            self._junit.add_run(report, self._first_ids.get(name, name).rpartition("[")[0] or name)
            failed |= not (report["gate"]["passed"] if "gate" in report else report["complete"])
        if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            failed |= bool(session.shouldfail)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED if failed else pytest.ExitCode.OK

    def _pass_on(self, job: Job, outcome: str, report: pytest.TestReport) -> None:
        """Tell the dispatcher what only an item knows: a skip, or a marked test's verdict."""
        assert self.dispatcher is not None
        plan = self.plans[job.run]
        if outcome == "skipped":
            self.dispatcher.skip(job)
        elif plan.judged_by_test and outcome in ("passed", "wrong"):
            passed = outcome == "passed" and not report.failed  # a failed subtest shows late
            self.dispatcher.judge(job, None if passed else _failure_of(report, plan))

    def _publish(self, run: OpenRun) -> Summary | None:
        folder = run.journal.path.parent
        try:
            summary = publish(run.journal.run, run.plan.domain, folder)
        except Exception as error:  # a full disk, or a fault in a user's own domain
            cause = error.strerror if isinstance(error, OSError) else describe_failure(error)
            self.terminal.add_failure(
                run.plan.name,
                f"{f'The run stopped: {run.stopped}. ' if run.stopped else ''}"
                f"The reports cannot be written: {cause}. The finished answers are safe in "
                f"{display_path(run.journal.path)}.",
            )
            return None
        finally:
            run.journal.close()
        self.terminal.add_summary(summary, folder)
        return summary


def _failure_of(report: pytest.TestReport, plan: Plan) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    text = str(crash.message if crash else report.longrepr)
    return clip(redactor(plan.settings)(text), _MAX_FAILURE)
