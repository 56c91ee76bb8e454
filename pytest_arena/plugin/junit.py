"""What JUnit XML gets beyond the items' own reports: the gate, the score and the demo notice."""

import copy
from collections.abc import Mapping
from typing import Any

import pytest

from pytest_arena.engine.plan import Plan
from pytest_arena.plugin.items import tag_of
from pytest_arena.records import Json


class JUnit:
    def __init__(self, config: pytest.Config, plans: Mapping[str, Plan]) -> None:
        self._plans = plans
        # pytest's writer has no name or public class. This method of it is what its own
        # `record_testsuite_property` calls.
        plugins = config.pluginmanager.get_plugins()
        self._xml: Any = next((p for p in plugins if hasattr(type(p), "add_global_property")), None)
        skips = {name for name, plan in plans.items() if plan.settings.junit_wrong == "skipped"}
        if self._xml and skips:
            _show_wrong_as_skipped(self._xml, skips)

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
        if report["dataset"]["demo"]:
            properties["demo"] = report["dataset"].get("note", "demo data")
        for name, value in properties.items():
            self._xml.add_global_property(f"{report['suite']}.{name}", str(value))
        if gate := report.get("gate"):
            judged_by_test = self._plans[report["suite"]].judged_by_test
            parent = items_id if judged_by_test else items_id.rpartition("::")[0] or items_id
            self._add_gate(f"{parent}::gate", gate)

    def _add_gate(self, nodeid: str, gate: Json) -> None:
        """Only JUnit hears of it, so that the terminal's counts and --lf stay true."""
        location = (nodeid.partition("::")[0], 0, "gate")
        failure = None if gate["passed"] else gate["reason"]
        for report in (
            pytest.TestReport(
                nodeid, location, {}, "failed" if failure else "passed", failure, "call"
            ),
            pytest.TestReport(nodeid, location, {}, "passed", None, "teardown"),
        ):
            self._xml.pytest_runtest_logreport(report)


def _show_wrong_as_skipped(xml: Any, runs: set[str]) -> None:
    """Change only what the writer makes of a failure: --lf and the exit status still see one."""
    reporter_for = xml.node_reporter

    def node_reporter(report: Any) -> Any:
        reporter, tag = reporter_for(report), tag_of(report)
        if tag and tag.run in runs and tag.outcome in ("wrong", "invalid") and report.failed:
            skip = copy.copy(report)
            skip.longrepr = (report.location[0], 1, str(report.longrepr))
            reporter.append_failure = lambda _: reporter.append_skipped(skip)
        return reporter

    xml.node_reporter = node_reporter
