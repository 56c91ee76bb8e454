"""In each process that runs items: waiting for an item's result, and putting it on its report."""

from collections.abc import Generator
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest

from pytest_arena.agents.deadline import release_hung_threads
from pytest_arena.agents.output import restore_output
from pytest_arena.engine.protocol import Job
from pytest_arena.engine.sharing import require_compatible
from pytest_arena.engine.trial import TrialRunner
from pytest_arena.engine.worker import Executor, Halted
from pytest_arena.errors import ArenaError
from pytest_arena.plugin.collection import SampleItem
from pytest_arena.plugin.marked import question_of
from pytest_arena.plugin.shortcut import Shortcut
from pytest_arena.records import Record
from pytest_arena.text import printable

if TYPE_CHECKING:
    from pytest_arena.plugin.catalogue import Catalogue

_RECORD = pytest.StashKey[Record]()


class Selected(NamedTuple):
    """An item that stands for a trial."""

    run: str
    trial_index: int
    #: False if a mark may skip it. It is then asked only when its turn comes.
    runs_ahead: bool


class Tag(NamedTuple):
    """What the one report that decides an item carries, as the plain tuple `report.arena`."""

    run: str
    trial_index: int
    outcome: str


def tag_of(report: object) -> Tag | None:
    tag = getattr(report, "arena", None)
    return Tag(*tag) if tag else None


def job_of(item: pytest.Item | None) -> Job | None:
    if isinstance(item, SampleItem):
        return item.job
    question = question_of(item) if item else None
    return question.job if question else None


class ItemRunner:
    def __init__(self, session: pytest.Session, catalogue: "Catalogue") -> None:
        self.selection = [
            Selected(*job, not _may_be_skipped(item))
            for item in session.items
            if (job := job_of(item))
        ]
        if len({(entry.run, entry.trial_index) for entry in self.selection}) < len(self.selection):
            catalogue.problems.append(
                "A sample would count twice. Give a test that is marked arena no other parameters; "
                "--arena-repeats asks each sample several times."
            )
        option = session.config.option
        self.makes_calls = not (option.collectonly or option.setuponly or option.setupplan)
        runners = {}
        for name in (
            dict.fromkeys(entry.run for entry in self.selection) if self.makes_calls else ()
        ):
            try:
                runners[name] = TrialRunner(catalogue.plans[name])
            except ArenaError as error:
                catalogue.object_to(catalogue.recipes[name], error)
        try:
            require_compatible([runner.plan for runner in runners.values()])
        except ArenaError as error:
            catalogue.problems.append(printable(str(error)))
        self.executor = Executor(runners)
        self._shortcut = Shortcut(session.config)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        result = yield
        # Ordinary tests patch and capture at will, so no call is in flight while they run.
        if job_of(nextitem) is None or item.session.shouldfail or item.session.shouldstop:
            self.executor.close()
        return result

    @pytest.hookimpl(specname="pytest_runtest_protocol")
    def pytest_runtest_shortcut(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        if self.makes_calls and isinstance(item, SampleItem):
            is_open = self._shortcut.is_open_to(item, nextitem)
            return (is_open and self._shortcut.report(item, self._wait(item.job))) or None
        return None

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Runs after the marks that skip, and before a marked test's fixtures."""
        if not self.makes_calls or (job := job_of(item)) is None:
            return
        earlier = item.stash.get(_RECORD, None)
        # A rerun may redo an error. To redo a wrong answer until it is right would be cheating.
        record = self._wait(job, again=earlier is not None and earlier.outcome == "error")
        item.stash[_RECORD] = record
        if isinstance(item, SampleItem):
            item.record = record
        elif question := question_of(item):
            question.prediction = record.prediction
        if record.output and earlier is not record:
            item.add_report_section("setup", "stdout", printable(record.output))
        if record.outcome == "not_run":
            pytest.skip(f"not run: {printable(record.message)}")
        if record.outcome == "error":  # JUnit has an <error> only for a failure in setup
            pytest.fail(printable(record.message), pytrace=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not self.makes_calls or call.when == "teardown" or (job := job_of(item)) is None:
            return report
        record = item.stash.get(_RECORD, None)
        if call.when == "setup":
            report.duration = 0.0  # the time waited; the sample's own time stands in for it
            if report.passed and not isinstance(item, SampleItem):
                report.arena_body_follows = True  # type: ignore[attr-defined]
        if outcome := _outcome(item, record, report):
            report.duration += record.seconds if record else 0.0
            report.arena = (*job, outcome)  # type: ignore[attr-defined]
        if record and outcome == "not_run":  # at the suite, rather than at a line of this file
            report.longrepr = (str(item.path), 1, f"Skipped: not run: {printable(record.message)}")
        return report

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> None:
        """Hold each call to pytest-timeout's limit, and start its timer once the call is over."""
        if self.makes_calls and (job := job_of(item)) and not _may_be_skipped(item):
            for runner in self.executor.runners.values():
                runner.timeout = runner.timeout or settings.timeout
            self._wait(job)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self.executor.halt()

    def pytest_unconfigure(self) -> None:
        restore_output()
        release_hung_threads()

    def _wait(self, job: Job, *, again: bool = False) -> Record:
        self.executor.open()
        try:
            return self.executor.result(job, again=again)
        except Halted:
            pytest.exit("the run was stopped")


def _outcome(item: pytest.Item, record: Record | None, report: pytest.TestReport) -> str | None:
    """What this report decides about its trial, if anything. Beyond the outcomes, "skipped"."""
    if record and record.outcome in ("error", "not_run"):
        return record.outcome
    if report.when == "setup":
        return "skipped" if report.skipped else None
    if record and isinstance(item, SampleItem):
        return record.outcome
    is_skipped = report.skipped and not hasattr(report, "wasxfail")
    return "passed" if report.passed else "skipped" if is_skipped else "wrong"


def _may_be_skipped(item: pytest.Item) -> bool:
    for mark in item.iter_markers():
        conditions = [mark.kwargs["condition"]] if "condition" in mark.kwargs else mark.args
        if mark.name == "skip" or (mark.name == "xfail" and not mark.kwargs.get("run", True)):
            return True
        if mark.name == "skipif" and (not conditions or any(conditions)):
            return True
    return False
