"""What JUnit XML gets beyond the items' own reports: the gates, the scores and the demo notice."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import pytest

from pytest_arena.engine.plan import Plan
from pytest_arena.plugin.tags import tag_of
from pytest_arena.records import Json
from pytest_arena.text import printable


class JUnit:
    def __init__(self, config: pytest.Config, plans: Mapping[str, Plan]) -> None:
        self._plans = plans
        # pytest's writer has no name or public class. This method of it is what its own
        # `record_testsuite_property` calls.
        plugins = config.pluginmanager.get_plugins()
        self._xml: Any = next((p for p in plugins if hasattr(type(p), "add_global_property")), None)
        skips = {name for name, plan in plans.items() if plan.settings.junit_wrong == "skipped"}
        if self._xml and (skips or any(plan.is_marked for plan in plans.values())):
            _show_as_tagged(self._xml, skips)

    def add_run(self, report: Json, items_id: str) -> None:
        """`items_id` is what the ids of the run's items start with."""
        if self._xml is None:
            return
        low, high = report["confidence_interval"]
        properties = {
            report["score_key"]: report[report["score_key"]],
            "confidence_interval": f"{low} {high}",
            "dataset": report["dataset"]["path"],
            "agent": report["agent"]["name"],
        }
        for name, found in _measures(report):
            low, high = found["confidence_interval"]
            properties |= {name: found["score"], f"{name}.confidence_interval": f"{low} {high}"}
        if part := report.get("partial"):
            properties["partial"] = part
        if report["dataset"]["demo"]:
            properties["demo"] = report["dataset"].get("note", "demo data")
        for name, value in properties.items():
            self._xml.add_global_property(f"{report['suite']}.{name}", str(value))
        if gate := report.get("gate"):
            is_marked = self._plans[report["suite"]].is_marked
            parent = items_id if is_marked else items_id.rpartition("::")[0] or items_id
            cases = {"gate": gate}
            if self._plans[report["suite"]].suite.gates:  # otherwise that one case says it all
                cases |= {f"gate[{printable(each['name'])}]": each for each in report["gates"]}
            for name, each in cases.items():
                self._add_case(f"{parent}::{name}", None if each["passed"] else each["reason"])

    def add_failure(self, nodeid: str, reason: str) -> None:
        if self._xml is not None:
            self._add_case(nodeid, reason)

    def _add_case(self, nodeid: str, failure: str | None) -> None:
        """Only JUnit hears of it, so that the terminal's counts and --lf stay true."""
        location = (nodeid.partition("::")[0], 0, "gate")
        for report in (
            pytest.TestReport(
                nodeid, location, {}, "failed" if failure else "passed", failure, "call"
            ),
            pytest.TestReport(nodeid, location, {}, "passed", None, "teardown"),
        ):
            self._xml.pytest_runtest_logreport(report)


def _measures(report: Json) -> Iterator[tuple[str, Json]]:
    for name, found in report["metrics"].items():
        yield f"metrics.{printable(name)}", found
    for column, parts in report["slices"].items():
        for value, found in parts.items():
            yield printable(f"slices.{column}.{value}"), found


def _show_as_tagged(xml: Any, skips: set[str]) -> None:
    """Change only what the writer makes of a failure: --lf and the exit status still see one."""
    reporter_for = xml.node_reporter

    def node_reporter(report: Any) -> Any:
        reporter, tag = reporter_for(report), tag_of(report)
        if tag and tag.run in skips and tag.outcome in ("wrong", "invalid") and report.failed:
            skip = copy.copy(report)
            skip.longrepr = (report.location[0], 1, str(report.longrepr))
            reporter.append_failure = lambda _: reporter.append_skipped(skip)
        elif tag and tag.outcome == "error" and report.when == "call":
            error = copy.copy(report)
            error.when = "setup"  # or its message would speak of a teardown
            reporter.append_failure = lambda _: reporter.append_error(error)
        return reporter

    xml.node_reporter = node_reporter
