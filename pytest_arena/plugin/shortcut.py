"""Reporting a right or wrong answer in one step, where nobody could tell the difference.

A sample has nothing to set up, call or tear down, yet those three phases take most of a quick
run's time. A marked test that takes only our fixtures has just the call. The phases are left out
only while no conftest and no other plugin has a hook in them.
"""

import re
import time
from functools import cache, cached_property, partial
from typing import Any

import pytest
from _pytest.logging import caplog_records_key
from _pytest.runner import call_and_report

from pytest_arena.core.records import Record
from pytest_arena.core.settings import Settings
from pytest_arena.plugin.junit import LateCase, writer_of
from pytest_arena.plugin.suite_file import NOTHING, SampleItem
from pytest_arena.render.junit import failure_text

_PHASE_HOOKS = (
    "pytest_runtest_protocol",
    "pytest_runtest_logstart",
    "pytest_runtest_setup",
    "pytest_runtest_call",
    "pytest_runtest_teardown",
    "pytest_runtest_makereport",
    "pytest_runtest_logreport",
    "pytest_exception_interact",
)
#: The modules whose hooks are known to need only the one report. xdist's worker has no other name.
_KNOWN = (
    *("_pytest.", "pytest_arena.", "xdist.", "__channelexec__", "huggingface_hub."),
    *("pytest_timeout", "pytest_asyncio.", "pytest_randomly", "_hypothesis_pytestplugin"),
)
#: The plugin that comes with `datasets` only masks Hugging Face tokens, which start like this.
_HUB_TOKEN = re.compile("hf_|api_org_")


class Shortcut:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        #: The item after the last one that was reported here.
        self._follower: pytest.Item | None = None
        self._is_unmarked = cache(lambda node: all(m.name == "arena" for m in node.iter_markers()))
        self._is_verbose = config.get_verbosity(pytest.Config.VERBOSITY_TEST_CASES) > 0
        #: Under xdist there is none in this process.
        self._junit = writer_of(config)

    @property
    def may_take_the_loop(self) -> bool:
        """Whether pytest's own loop would run the items, and nobody watches the session's time."""
        config = self._config
        loops = config.hook.pytest_runtestloop.get_hookimpls()
        plain = [each for each in loops if not (each.wrapper or each.hookwrapper)]
        has_deadline = hasattr(config.option, "session_timeout") and (
            config.option.session_timeout or config.getini("session_timeout")
        )
        return self._is_unobserved and len(plain) == 2 and not has_deadline

    def is_open_to(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        # A suite's last item goes the long way, so that pytest tears down what it has set up.
        return (
            self._is_unobserved
            and nextitem is not None
            and nextitem.parent is item.parent
            and not item.user_properties
            and all(mark.name == "arena" for mark in item.own_markers)
            and self._is_unmarked(item.parent)
        )

    def report(
        self, item: SampleItem, nextitem: pytest.Item | None, record: Record, settings: Settings
    ) -> bool:
        """Returns False, having done nothing, if the record needs more than the one report."""
        if record.outcome in ("error", "not_run", "skipped") or record.advisory or record.output:
            return False
        if _HUB_TOKEN.search(record.message):
            return False
        passed, now = record.outcome == "passed", time.time()
        nodeid = getattr(item, "id", None) or item.nodeid  # pytest 9.2 would parse text again
        call = pytest.TestReport(
            nodeid=nodeid,
            location=item.location,
            keywords=item.parent.item_keywords,
            outcome="passed" if passed else "failed",
            longrepr=None if passed else failure_text(record),
            when="call",
            duration=record.seconds,
            start=now - record.seconds,
            stop=now,
        )
        call.arena = (*item.job, record.outcome)  # type: ignore[attr-defined]
        call.sections = call.user_properties = NOTHING  # the terminal keeps every report
        hooks = item.parent.item_hooks
        if item is not self._follower or self._is_verbose:  # it would only name the file again
            hooks.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        self._follower = nextitem
        self._log_to_all_but_junit(report=call)
        if self._junit:
            LateCase(self._junit, call, counts_as="passed" if passed else settings.junit_wrong)
        elif not passed and self._config.getoption("xmlpath", None):
            # JUnit keeps a failure on a list, which it searches, until its teardown.
            teardown = pytest.TestReport(nodeid, item.location, {}, "passed", None, "teardown")
            hooks.pytest_runtest_logreport(report=teardown)
        hooks.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        item.shrink()
        return True

    def call(self, item: pytest.Function, nextitem: pytest.Item | None) -> None:
        """Run a marked test whose arguments are in place. Its call has all of pytest's hooks."""
        hooks, nodeid = item.ihook, getattr(item, "id", item.nodeid)
        passed = partial(pytest.TestReport, nodeid, item.location, {}, "passed", None)
        if item is not self._follower or self._is_verbose:
            hooks.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        self._follower = nextitem
        if hasattr(self._config, "workerinput"):  # so that a crash in the test is put down to it
            hooks.pytest_runtest_logreport(report=passed("setup", arena_body_follows=True))
        item.stash[caplog_records_key] = {}
        report = call_and_report(item, "call")
        if not report.passed or report.sections:  # JUnit takes the output from this report
            hooks.pytest_runtest_logreport(report=passed("teardown", report.sections))
        hooks.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        del item.stash[caplog_records_key]
        item._request, item.funcargs = False, None  # type: ignore[assignment]

    @cached_property
    def _log_to_all_but_junit(self) -> Any:
        """No conftest has this hook, so it is the same for every item."""
        manager = self._config.pluginmanager
        return manager.subset_hook_caller("pytest_runtest_logreport", [self._junit])

    @cached_property
    def _is_unobserved(self) -> bool:
        option, hooks = self._config.option, self._config.hook
        return not (getattr(option, "usepdb", False) or option.setupshow) and all(
            str(getattr(implementation.function, "__module__", "")).startswith(_KNOWN)
            for name in _PHASE_HOOKS
            for implementation in getattr(hooks, name).get_hookimpls()
        )
