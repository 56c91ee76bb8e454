"""What JUnit XML gets beyond the items' own reports: the gates, the scores and the demo notice."""

import copy
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pytest

from pytest_arena.engine.plan import Plan
from pytest_arena.engine.session import Ending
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

    def add_ending(self, ending: Ending, first_id: str) -> None:
        """`first_id` is that of one of its items."""
        if self._xml is None or ending.summary is None:
            return
        ends = list(ending.entries.values()) or [ending]
        plans = [self._plans[end.run.header["suite"]] for end in ends]
        file, _, name = first_id.partition("::")
        parent = f"{file}::{name.partition('[')[0]}" if name and plans[0].is_marked else file
        for end, plan in zip(ends, plans, strict=True):
            if end.summary:
                self._add_properties(end.summary.report)
                self._add_gates(end.summary.report, plan, parent)
        if ending.entries:
            report = ending.summary.report
            for row in report["leaderboard"]:
                name = f"{report['suite']}/{row['name']}.rank"
                self._xml.add_global_property(name, "{} {}".format(*row["rank"]))
            if gate := report.get("gate"):
                self._add_case(f"{parent}::gate", gate)

    def add_failure(self, nodeid: str, reason: str) -> None:
        if self._xml is not None:
            self._add_case(nodeid, {"passed": False, "reason": reason})

    def _add_properties(self, report: Json) -> None:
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

    def _add_gates(self, report: Json, plan: Plan, parent: str) -> None:
        cases = {"gate": report["gate"]} if "gate" in report else {}
        if plan.suite.gates:  # otherwise that one case says it all
            cases |= {f"gate[{printable(each['name'])}]": each for each in report["gates"]}
        for name, gate in cases.items():
            self._add_case(f"{parent}::{name}" + f"[{plan.entry}]" * bool(plan.entry), gate)

    def _add_case(self, nodeid: str, gate: Json) -> None:
        """Only JUnit hears of it, so that the terminal's counts and --lf stay true."""
        location = (nodeid.partition("::")[0], 0, "gate")
        case = partial(pytest.TestReport, nodeid, location, {})
        if gate["passed"] is None:
            result = case("skipped", (location[0], 1, gate["reason"]), "call")
        else:
            result = (
                case("passed", None, "call")
                if gate["passed"]
                else case("failed", gate["reason"], "call")
            )
        for report in (result, case("passed", None, "teardown")):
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
