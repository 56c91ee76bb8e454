"""Both ends of an xdist run. Each worker has a channel of its own to the controller."""

import json
from contextlib import suppress
from typing import Any

import pytest

from pytest_arena.engine.limits import are_limited
from pytest_arena.engine.plan import differences
from pytest_arena.engine.wire import RemoteDispatcher, RemoteExecutor
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.plugin.catalogue import Catalogue, Recipe
from pytest_arena.plugin.controller import Controller
from pytest_arena.plugin.items import ItemRunner, Selected
from pytest_arena.plugin.terminal import WrongStatus
from pytest_arena.records import Json
from pytest_arena.text import printable

_KEY = pytest.StashKey["Workers"]()


def greet_controller(channel: Any, catalogue: Catalogue, runner: ItemRunner) -> None:
    """On a worker: say what was collected here, and listen for calls to make."""
    plans = {entry.run: catalogue.plans[entry.run] for entry in runner.selection}
    catalogue.config.pluginmanager.register(WrongStatus(plans), "arena-status")
    asks_a_model = any(c.kind == "llm" for plan in plans.values() for c in plan.agents.values())
    limited = are_limited(plan.settings for plan in plans.values())
    dispatcher = RemoteDispatcher(
        channel.send, runner.executor, needs_permits=asks_a_model or limited
    )
    runner.executor.dispatcher = dispatcher
    channel.setcallback(dispatcher.receive, endmarker=None)
    greeting = {
        "problems": catalogue.problems,
        "skipped": catalogue.skipped,
        "makes_calls": runner.makes_calls,
        "recipes": [catalogue.recipes[name] for name in plans],
        "identities": {name: plan.identity() for name, plan in plans.items()},
        "selection": runner.selection,
    }
    channel.send(json.dumps(greeting, default=str))


def welcome_worker(node: Any, channel: Any, greeting: str, ids: list[str]) -> None:
    """On the controller: check a worker against our own data and agents, and put it to work."""
    config, said = node.config, json.loads(greeting)
    host = "" if node.gateway.spec.popen and not node.gateway.spec.chdir else f"On {_host(node)}: "
    if said["problems"]:
        raise pytest.UsageError(*(host + problem for problem in dict.fromkeys(said["problems"])))
    if _KEY not in config.stash:
        config.stash[_KEY] = Workers(config, said, ids, node.workerinput["workercount"])
        config.pluginmanager.register(config.stash[_KEY], "arena-workers")
    config.stash[_KEY].add(node, channel, said)


class Workers:
    def __init__(self, config: pytest.Config, greeting: Json, ids: list[str], count: int) -> None:
        self._config, self._ids = config, ids
        self._xdist = config.pluginmanager.getplugin("dsession")
        try:
            plans = {recipe[0]: Recipe(*recipe).plan(config) for recipe in greeting["recipes"]}
        except ArenaError as error:
            raise pytest.UsageError(f"On the controller: {printable(str(error))}") from None
        self._identities = json.loads(json.dumps({k: plan.identity() for k, plan in plans.items()}))
        self._selection = greeting["selection"]
        selection = [Selected(*entry) for entry in self._selection]
        session = config.pluginmanager.getplugin("session")
        self._controller = Controller(session, plans, selection, greeting["skipped"], count)
        self._makes_calls = greeting["makes_calls"] and bool(plans)
        self._first_workers = count
        self._waiting: dict[Any, Any] = {}
        self._executors: dict[Any, RemoteExecutor] = {}
        #: The last report from each worker.
        self._latest: dict[Any, pytest.TestReport] = {}
        #: The items that began on a worker that then died, with that worker.
        self._begun_on: dict[str, Any] = {}

    def add(self, node: Any, channel: Any, greeting: Json) -> None:
        self._refuse_if_different(node, greeting)
        self._waiting[node] = channel
        _ignore_broken_pipe(node)
        controller = self._controller
        if controller.dispatcher is None:
            # No folder is made and no call paid for until every host has been checked.
            if len(self._waiting) < self._first_workers or not self._makes_calls:
                return
            controller.begin()
            self._show_header()
        assert controller.dispatcher is not None
        folders = {name: display_path(folder) for name, folder in controller.folders().items()}
        while self._waiting:
            node, channel = self._waiting.popitem()
            self._executors[node] = RemoteExecutor(channel.send, controller.dispatcher, folders)
            channel.setcallback(self._executors[node].receive)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        node = getattr(report, "node", None)
        self._latest[node] = report
        if report.nodeid in self._begun_on:  # JUnit keeps one case per item and worker
            report.node = self._begun_on[report.nodeid]  # type: ignore[attr-defined]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        self._waiting.pop(node, None)
        executor, dispatcher = self._executors.pop(node, None), self._controller.dispatcher
        if executor is None or dispatcher is None:
            return
        if getattr(node, "workeroutput", {}).get("exitstatus") == pytest.ExitCode.INTERRUPTED:
            dispatcher.end("interrupted")
            return
        latest = self._latest.get(node)
        in_a_test = latest is not None and hasattr(latest, "arena_body_follows")
        had_calls = executor.lose(in_a_test=in_a_test)
        # A marked test that a worker dies in twice is left to xdist, which fails it.
        is_second_time = in_a_test and latest is not None and latest.nodeid in self._begun_on
        if error is not None and had_calls and not is_second_time:
            self._recover(node)

    def _recover(self, node: Any) -> None:
        """Keep xdist from blaming the item at the head of the dead worker's queue.

        The dispatcher finds the call that is to blame, and its item reports it on another worker.
        """
        scheduler, latest = self._xdist.sched, self._latest.get(node)
        if latest and latest.when == "setup" and latest.passed:
            self._begun_on.setdefault(latest.nodeid, node)
        elif latest:  # it has its result, though the scheduler may not have heard that yet
            with suppress(ValueError, KeyError):
                scheduler.mark_test_complete(node, self._ids.index(latest.nodeid))
        if interrupted := scheduler.remove_node(node):
            with suppress(NotImplementedError):  # such schedulers put it back themselves
                scheduler.mark_test_pending(interrupted)
        # Each crash brings the search nearer its end, so these restarts need no default limit.
        limit = getattr(self._xdist, "_max_worker_restart", None)
        if limit is not None and self._config.getoption("maxworkerrestart") is None:
            self._xdist._max_worker_restart = limit + 1

    def _refuse_if_different(self, node: Any, greeting: Json) -> None:
        found = [
            f"the {difference} of {name}"
            for name, ours in self._identities.items()
            for difference in differences(ours, greeting["identities"].get(name, ours))
        ]
        if not found and greeting["selection"] != self._selection:
            found = ["the items collected"]
        if found:
            raise pytest.UsageError(
                f"{_host(node)} is refused, because this differs from the controller's: "
                f"{'; '.join(found)}. Give every host the same suites, data and agent."
            )

    def _show_header(self) -> None:
        terminal = self._config.pluginmanager.getplugin("terminalreporter")
        if terminal and self._config.get_verbosity() >= 0:
            for line in ["", *self._controller.terminal.header()]:
                terminal.write_line(line)


def _ignore_broken_pipe(node: Any) -> None:
    """A call can kill a worker between two items, just as xdist sends it more. xdist would end
    the run on the broken pipe, though it is about to hear of the death and take the items back.
    """
    send = node.sendcommand

    def sendcommand(name: str, **arguments: object) -> None:
        with suppress(OSError):
            send(name, **arguments)

    node.sendcommand = sendcommand


def _host(node: Any) -> str:
    spec = node.gateway.spec
    return f"worker {node.gateway.id} ({spec.ssh or spec.socket or spec.chdir or 'local'})"
