"""In each process that runs items: waiting for an item's result, and putting it on its report."""

import sys
from collections.abc import Generator
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import pytest

from pytest_arena.core.masking import mask
from pytest_arena.core.records import Record, Score
from pytest_arena.core.text import as_text, clip, printable
from pytest_arena.core.verdicts import UNENDED
from pytest_arena.plugin.blame import Blame, is_failed_check
from pytest_arena.plugin.marked import Question, checking_result, question_of
from pytest_arena.plugin.shortcut import Shortcut
from pytest_arena.plugin.staging import KEPT, RECORD, Staging
from pytest_arena.plugin.suite_file import SampleItem, WrongAnswer
from pytest_arena.plugin.tracebacks import Tracebacks
from pytest_arena.schedule.protocol import Job
from pytest_arena.schedule.worker import Worker
from pytest_arena.usercode.threads import AgentTimeout

#: While a marked test's body runs: the verdicts of its subtests that failed.
_SUBTESTS = pytest.StashKey[list[Score]]()
#: The wrong answer that a marked test found, which stands if a plugin runs the test again.
_FAILURE = pytest.StashKey[Score]()
#: How an item's latest attempt ended.
_OUTCOME = pytest.StashKey[str]()
_MAX_FAILURE = 2_000
_NEVER_ASKED = "the test asked nothing, so it says nothing of the agent. Call `ask`, or await it"

#: The outcome that a report gives its trial, if it gives one, and a marked test's own score.
_Verdict = tuple[str | None, Score | None]


def job_of(item: pytest.Item | None) -> Job | None:
    if isinstance(item, SampleItem):
        return item.job
    question = question_of(item) if item else None
    return question.job if question else None


def may_be_skipped(item: pytest.Item) -> bool:
    for mark in item.iter_markers():
        conditions = [mark.kwargs["condition"]] if "condition" in mark.kwargs else mark.args
        if mark.name == "skip" or (mark.name == "xfail" and not mark.kwargs.get("run", True)):
            return True
        if mark.name == "skipif" and (not conditions or any(conditions)):
            return True
    return False


class ItemRunner:
    def __init__(self, session: pytest.Session, worker: Worker, staging: Staging) -> None:
        self._worker, self._staging = worker, staging
        self._shortcut = Shortcut(session.config)
        self._blame, self._tracebacks = Blame(), Tracebacks(session.config)
        self._checking_result = lru_cache(maxsize=1)(checking_result)  # a test's items share it
        self._in_body: pytest.Item | None = None
        self._firsts: dict[str, pytest.Item] = {}
        if hasattr(session.config.option, "timeout_method"):  # pytest-timeout's
            # Calls run ahead of their items, so each one's limit must be known now.
            usual = sys.modules["pytest_timeout"].get_env_settings(session.config).timeout
            limits = ((job_of(item), _timeout_of(item, usual)) for item in session.items)
            worker.timeouts = {
                job: seconds
                for job, seconds in limits
                if job and seconds and not staging.is_within(job)
            }

    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        """As pytest's own loop, except that an item which takes the shortcut passes no hook."""
        if session.testsfailed or not self._shortcut.may_take_the_loop:
            return None
        for item, nextitem in pairwise([*session.items, None]):
            assert item is not None
            if isinstance(item, SampleItem) and self.pytest_runtest_shortcut(item, nextitem):
                self._staging.leave(item, _following(item, nextitem))
            else:
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=nextitem)
            if session.shouldfail or session.shouldstop:
                self._worker.close()
                if session.shouldfail:
                    raise session.Failed(session.shouldfail)
                raise session.Interrupted(session.shouldstop)
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        if (job := job_of(item)) is None:
            return (yield)
        if isinstance(item, SampleItem) and not self._staging.runs_ahead(job):
            item.take_fixtures()
        if isinstance(item, pytest.Function):
            self._locate(item, job)
        if not may_be_skipped(item):
            self._staging.prepare(item, job)
        try:
            result = yield
        except pytest.exit.Exception:
            self._worker.close()
            raise
        self._worker.let_go()
        if question := question_of(item):  # pytest keeps the item to the end
            question.record = question.grader = None
        self._staging.leave(item, following := _following(item, nextitem))
        # Ordinary tests patch and capture at will, so nothing of ours is in force while they run.
        if following is None:
            self._worker.close()
        return result

    @pytest.hookimpl(specname="pytest_runtest_protocol")
    def pytest_runtest_shortcut(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        job, shortcut = job_of(item), self._shortcut
        if not (job and self._staging.runs_ahead(job) and shortcut.is_open_to(item, nextitem)):
            return None
        if isinstance(item, SampleItem):
            record, plan = self._staging.result(job), self._worker.runners[job.run].plan
            return shortcut.report(item, nextitem, record, plan.settings) or None
        if type(item) is pytest.Function and self._staging.fill_in(item, job):
            item.obj = self._checking_result(item.obj)
            shortcut.call(item, nextitem)
            del item.stash[RECORD]  # no plugin is there to run it again
            return True
        return None

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Runs after the marks that skip, and before pytest calls the item's `setup`."""
        if (job := job_of(item)) is None:
            return
        if isinstance(item, pytest.Function) and "setup" not in vars(item):
            item.obj = checking_result(item.obj)
        # A rerun may redo an error. To redo a wrong answer until it is right would be cheating.
        is_redone = RECORD in item.stash and item.stash[RECORD].outcome == "error"
        if self._staging.is_within(job):
            is_redone = item.stash.get(_OUTCOME, "") == "error"
        item.setup = partial(self._staging.set_up, item, job, again=is_redone)  # type: ignore[method-assign]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        if (question := question_of(item)) is None or KEPT in item.stash:
            return (yield)
        item.stash[_SUBTESTS] = []
        # To run a failed test again until it passes would inflate the score.
        if (failure := item.stash.get(_FAILURE, None)) is not None:
            pytest.fail(failure.reason, pytrace=False)
        self._in_body = item
        try:
            with self._worker.counting_usage(question.job):
                result = yield
        finally:
            self._in_body = None
        if question.asking and not question.asking.has_asked:
            pytest.fail(_NEVER_ASKED, pytrace=False)
        if question.record and question.record.ending == "max_turns":
            pytest.fail(UNENDED, pytrace=False)
        asking = question.asking
        if why := asking.why_invalid if asking else question.answered().answer.invalid:
            pytest.fail(printable(why), pytrace=False)  # or `assert x not in prediction` would pass
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None]:
        if self._worker.stage:  # no call may outlive the fixtures that it was begun under
            self._staging.leave(item, _following(item, nextitem))
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if (job := job_of(item)) is None:
            return (yield)
        if call.excinfo and not call.excinfo.errisinstance(WrongAnswer):
            self._tracebacks.prepare(item, job.run, call)
        report = yield
        if question := question_of(item):  # its test has seen the answer with no secret masked
            _mask_report(report)
        if call.when == "teardown":
            return report
        if call.when == "setup":
            report.duration = 0.0  # the time waited; the sample's own time stands in for it
            if report.passed and question:
                report.arena_body_follows = True  # type: ignore[attr-defined]
        if call.when == "call" and KEPT in item.stash:
            outcome, score = _as_kept(item, report)
        elif question and question.asking:
            outcome, score = self._end_asking(item, question, call, report)
        else:
            if call.when == "setup" and RECORD not in item.stash and _has_failed(report, call):
                reason = f"its setup failed: {self._failure(job, call, report).reason}"
                item.stash[RECORD] = self._staging.fail(job, reason)
            outcome, score = self._outcome(item, item.stash.get(RECORD, None), call, report)
        record = item.stash.get(RECORD, None)
        if outcome:
            is_timed = outcome == "subtest" or self._worker.runners[job.run].plan.test_asks
            report.duration += record.seconds if record and not is_timed else 0.0
            report.arena = (*job, outcome, None if score is None else score.to_json())  # type: ignore[attr-defined]
            item.stash[_OUTCOME] = outcome
        if score is not None and outcome in ("passed", "wrong") and self._staging.is_within(job):
            item.stash[KEPT] = score
        if record and record.outcome in ("not_run", "skipped") and report.skipped and call.excinfo:
            # At the suite, rather than at a line of this file.
            report.longrepr = (str(item.path), 1, f"Skipped: {call.excinfo.value}")
        return report

    @pytest.hookimpl(specname="pytest_sessionfinish", tryfirst=True)
    def pytest_sessionfinish_first(self) -> None:
        """After Ctrl-C, pytest tears down the fixtures only now. No call may start without them."""
        self._worker.halt()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._worker.shut_down()

    def _locate(self, item: pytest.Function, job: Job) -> None:
        """pytest would work out the same file and line for each of a test's items."""
        first = self._firsts.setdefault(job.run, item)
        file, line, name = first.location
        item.location = (file, line, name.removesuffix(first.name) + item.name)

    def _end_asking(
        self,
        item: pytest.Item,
        question: Question,
        call: pytest.CallInfo[None],
        report: pytest.TestReport,
    ) -> _Verdict:
        """The test has played its own trial, which ends with its verdict."""
        outcome, score = self._verdict(item, question, call, report)
        if outcome in (None, "subtest"):
            return outcome, score
        asking, question.asking = question.asking, None
        assert asking is not None
        if outcome in ("skipped", "not_run"):
            self._worker.let_go(question.stopped)
        else:
            error = score.reason if score is not None and score.error else ""
            item.stash[RECORD] = self._staging.end_asking(question.job, asking.play(error))
        return outcome, score

    def _outcome(
        self,
        item: pytest.Item,
        record: Record | None,
        call: pytest.CallInfo[None],
        report: pytest.TestReport,
    ) -> _Verdict:
        if record and record.outcome in ("error", "not_run"):
            return record.outcome, None
        if record and (question := question_of(item)):
            return self._verdict(item, question, call, report)
        if call.when == "setup":
            return "skipped" if report.skipped else None, None
        return record.outcome if record else None, None

    def _verdict(
        self,
        item: pytest.Item,
        question: Question,
        call: pytest.CallInfo[None],
        report: pytest.TestReport,
    ) -> _Verdict:
        if question.stopped:
            return "not_run", Score(0.0, False, question.stopped)
        is_skipped = report.skipped and not (hasattr(report, "wasxfail") and call.when == "call")
        is_skipped &= not _has_failed(report, call)
        subtests = item.stash.get(_SUBTESTS, []) if call.when == "call" else []
        own = [] if report.passed or is_skipped else [self._failure(question.job, call, report)]
        if own and (asking := question.asking):
            is_the_agents = call.excinfo is not None and asking.has_raised(call.excinfo.value)
            own[0].error |= is_the_agents or not asking.has_asked
        if self._in_body is item:
            subtests += own
            return "subtest" if own else None, None
        if failures := own + subtests:
            score = max(failures, key=lambda score: score.error)
            if not score.error:
                score = item.stash.setdefault(_FAILURE, score)
            return score.outcome, score
        if is_skipped or call.when == "setup":
            return "skipped" if is_skipped else None, None
        return "passed", Score(1.0, True)

    def _failure(self, job: Job, call: pytest.CallInfo[None], report: pytest.TestReport) -> Score:
        runner, crash = self._worker.runners[job.run], getattr(report.longrepr, "reprcrash", None)
        text = mask(str(crash.message if crash else report.longrepr))
        text = text.removeprefix(f"{AgentTimeout.__module__}.{AgentTimeout.__name__}: ")
        score = Score(0.0, False, as_text(clip(text, _MAX_FAILURE)), error=call.when == "setup")
        if call.excinfo and not is_failed_check(error := call.excinfo.value):
            score.raised = type(error).__name__
            score.error |= runner.plan.settings.strict or self._blame.is_the_tests(error)
        return score


def _following(item: pytest.Item, nextitem: pytest.Item | None) -> Job | None:
    return None if item.session.shouldfail or item.session.shouldstop else job_of(nextitem)


def _has_failed(report: pytest.TestReport, call: pytest.CallInfo[None]) -> bool:
    """An `xfail` mark turns a failure into a skip, even that of a fixture."""
    is_meant = call.excinfo is None or call.excinfo.errisinstance(pytest.xfail.Exception)
    return report.failed or (hasattr(report, "wasxfail") and not is_meant)


def _as_kept(item: pytest.Item, report: pytest.TestReport) -> _Verdict:
    """Have the report say what the test found when it did run."""
    score = item.stash[KEPT]
    vars(report).pop("wasxfail", None)
    report.outcome, report.longrepr = ("passed", None) if score else ("failed", score.reason)
    if item.stash[RECORD].advisory and not score:
        report.outcome, report.wasxfail = "skipped", ""
    return score.outcome, None


def _mask_report(report: pytest.TestReport) -> None:
    report.sections = [(title, mask(text)) for title, text in report.sections]
    report.user_properties = [(name, mask(value)) for name, value in report.user_properties]
    if isinstance(report.longrepr, tuple):
        report.longrepr = (*report.longrepr[:2], mask(report.longrepr[2]))
    elif report.longrepr is not None:
        crash = getattr(report.longrepr, "reprcrash", None)
        text = f"{crash.message}\n\n{report.longrepr}" if crash else str(report.longrepr)
        report.longrepr = report.longrepr if mask(text) == text else mask(text)


def _timeout_of(item: pytest.Item, usual: float | None) -> float | None:
    mark = item.get_closest_marker("timeout")
    given: Any = mark and (mark.args[0] if mark.args else mark.kwargs.get("timeout"))
    return usual if given is None else float(given)
