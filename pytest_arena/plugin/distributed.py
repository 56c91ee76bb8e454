"""Both ends of an xdist run. Each worker has a channel of its own to the controller."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import pytest

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.records import Json
from pytest_arena.core.roles import UNCLAIMED
from pytest_arena.core.text import first_few, printable
from pytest_arena.metering.tally import unclaimed_in
from pytest_arena.plan.plan import FixtureUse
from pytest_arena.plugin.collection import Collection, SuiteReference
from pytest_arena.plugin.controller import Controller, Selection
from pytest_arena.plugin.ending import let_go_at_exit
from pytest_arena.plugin.finished import listening_conftests, load_conftests
from pytest_arena.plugin.options import CHANNEL, SEARCH_PATH, TO_THE_END
from pytest_arena.plugin.terminal import Statuses
from pytest_arena.plugin.tracebacks import Listing
from pytest_arena.schedule.protocol import Job
from pytest_arena.schedule.wire import RemoteDispatcher, RemoteWorker
from pytest_arena.schedule.worker import Worker
from pytest_arena.store.identity import changes
from pytest_arena.usercode.importing import Scope
from pytest_arena.usercode.sigterm import sigterm_as_ctrl_c

#: For each worker: how often a connection may be lost between calls before xdist blames an item.
_IDLE_CUTS = 4
_KEY = pytest.StashKey["Workers"]()


def greet_controller(collection: Collection, selection: Selection, worker: Worker | None) -> None:
    """On a worker: say what was collected here, and listen for trials to run."""
    channel = collection.config.workerinput[CHANNEL]  # type: ignore[attr-defined]
    plans = {job.run: collection.plans[job.run] for job in selection.jobs}
    collection.config.pluginmanager.register(Statuses(plans), "arena-status")
    collection.config.pluginmanager.register(Listing(), "arena-listing")
    if worker:
        worker.dispatcher = link = RemoteDispatcher(channel.send, worker, list(plans.values()))
        channel.setcallback(link.receive, endmarker=None)
    owners = dict.fromkeys(plan.owner for plan in plans.values())
    greeting = {
        "problems": collection.problems,
        "makes_calls": worker is not None,
        "references": [collection.references[name] for name in owners],
        "identities": {name: plan.identity() for name, plan in plans.items()},
        "fixtures": {name: plan.fixtures for name, plan in plans.items()},
        "selection": selection,
        "conftests": listening_conftests(collection.config),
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
        let_go_at_exit(config)
    config.stash[_KEY].add(node, channel, said)


class Workers:
    def __init__(self, config: pytest.Config, greeting: Json, ids: list[str], count: int) -> None:
        self._config, self._ids = config, ids
        self._xdist = config.pluginmanager.getplugin("dsession")
        references = [SuiteReference(*each) for each in greeting["references"]]
        try:
            with Scope(config.stash[SEARCH_PATH]) as scope:
                made = {
                    p.name: p for each in references for p in each.plans(each.load(config), config)
                }
        except ArenaError as error:
            raise pytest.UsageError(f"On the controller: {printable(str(error))}") from None
        if lacking := greeting["identities"].keys() - made.keys():
            raise pytest.UsageError(f"On the controller: the suites have no {first_few(lacking)}.")
        plans = {k: made[k].with_fixtures(FixtureUse(*v)) for k, v in greeting["fixtures"].items()}
        self._identities = json.loads(json.dumps({k: plan.identity() for k, plan in plans.items()}))
        jobs, on_request, *rest = greeting["selection"]
        self._jobs, self._fixtures = jobs, greeting["fixtures"]
        selection = Selection([Job(*job) for job in jobs], [Job(*job) for job in on_request], *rest)
        load_conftests(config, greeting["conftests"])
        session = config.pluginmanager.getplugin("session")
        self._controller = Controller(session, plans, selection, scope, processes=count)
        config.stash[TO_THE_END].enter_context(sigterm_as_ctrl_c())
        self._unclaimed = unclaimed_in(scope)
        self._makes_calls = greeting["makes_calls"]
        self._first_workers = count
        self._waiting: dict[Any, Any] = {}
        self._remote: dict[Any, RemoteWorker] = {}
        #: The last report from each worker.
        self._latest: dict[Any, pytest.TestReport] = {}
        #: The items that began on a worker that then died, with that worker.
        self._begun_on: dict[str, Any] = {}
        #: A worker of each host that has not been found to be gone.
        self._hosts: dict[str, Any] = {}
        self._idle_cuts_left = _IDLE_CUTS * count
        self._xdist._clone_node = partial(self._replace, self._xdist._clone_node)

    def add(self, node: Any, channel: Any, greeting: Json) -> None:
        self._refuse_if_different(node, greeting)
        self._waiting[node] = channel
        self._hosts[_address(node)] = node
        _ignore_broken_pipe(node)
        controller = self._controller
        if controller.session is None:
            # No folder is made and no call paid for until every host has been checked.
            if len(self._waiting) < self._first_workers or not self._makes_calls:
                return
            self._unclaimed.send_to(
                partial(controller.open().dispatcher.write_off, None, UNCLAIMED)
            )
            self._show_header()
        assert controller.session is not None
        folders = {
            name: display_path(folder) for name, folder in controller.session.folders.items()
        }
        while self._waiting:
            node, channel = self._waiting.popitem()
            self._remote[node] = RemoteWorker(channel.send, controller.session.dispatcher, folders)
            channel.setcallback(self._remote[node].receive)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        node = getattr(report, "node", None)
        self._latest[node] = report
        if report.nodeid in self._begun_on:  # JUnit keeps one case per item and worker
            report.node = self._begun_on[report.nodeid]  # type: ignore[attr-defined]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        self._waiting.pop(node, None)
        remote, session = self._remote.pop(node, None), self._controller.session
        if remote is None or session is None:
            return
        if getattr(node, "workeroutput", {}).get("exitstatus") == pytest.ExitCode.INTERRUPTED:
            session.dispatcher.end("interrupted")
            return
        latest = self._latest.get(node)
        in_a_test = latest is not None and hasattr(latest, "arena_body_follows")
        # Another host's connection may be cut while an item only waits for its result.
        was_waiting = (remote.is_open or not latest) and not (in_a_test or node.gateway.spec.popen)
        had_calls = remote.lose(in_a_test=in_a_test)
        if error is not None and was_waiting and not had_calls and self._idle_cuts_left:
            self._idle_cuts_left -= 1
            self._recover(node)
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

    def _replace(self, clone: Callable[[Any], Any], node: Any) -> Any:
        """xdist starts a worker where one died, and would crash if that host is out of reach."""
        from execnet import HostNotFound

        for model in dict.fromkeys([node, *self._hosts.values()]):
            try:
                return clone(model)
            except (HostNotFound, EOFError, OSError):
                self._hosts.pop(_address(model), None)
                self._xdist.report_line(f"{_address(model)} cannot be reached")
        if any(not other.shutting_down for other in self._remote):  # it takes the items over
            return None
        reason = "no host can be reached"
        if session := self._controller.session:
            session.dispatcher.end(reason)
        pytest.exit(reason, pytest.ExitCode.INTERRUPTED)

    def _refuse_if_different(self, node: Any, greeting: Json) -> None:
        found = [
            f"the {difference} of {name}"
            for name, ours in self._identities.items()
            for difference in changes(ours, greeting["identities"].get(name, ours))
        ]
        if not found and greeting["selection"][0] != self._jobs:
            found = ["the items collected"]
        if not found and greeting["fixtures"] != self._fixtures:
            found = ["the fixtures that apply"]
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
    return f"worker {node.gateway.id} ({_address(node)})"


def _address(node: Any) -> str:
    spec = node.gateway.spec
    return str(spec.ssh or spec.socket or spec.chdir or "local")
