"""What pytest loads. It adds options and fixtures; the rest loads when a suite turns up."""

import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_arena.core.garbage import fewer_collections, passing_over_what_exists
from pytest_arena.plugin import options
from pytest_arena.plugin.discovery import (
    is_ours,
    is_suite_file,
    look_for_marked_tests,
    names_suites,
)

if TYPE_CHECKING:
    from pytest_arena.api import Evaluation
    from pytest_arena.plugin.suite_file import SuiteFile

pytest_plugins = ["pytest_arena.plugin.fixtures"]


class _WithoutRewriting:
    """pytest would rewrite the asserts of all our modules, in every run that cannot cache them."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_arena.") else None


sys.meta_path.insert(0, _WithoutRewriting)


class _Hooks:
    @staticmethod
    @pytest.hookspec
    def pytest_arena_finished(evaluation: "Evaluation") -> None:
        """Called once for each suite and marked test, after its reports are written."""


@contextmanager
def _loading(config: pytest.Config) -> Iterator[None]:
    """Modules, samples and items stay to the end, so the garbage collector is to pass them over."""
    with fewer_collections():
        yield
        config.stash[options.TO_THE_END].enter_context(passing_over_what_exists())


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(_Hooks)


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Generator[None]:
    yield  # the user's conftests have now added their own options
    args[:] = options.unshielded(args)
    options.expand_short_spellings(parser, args)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "arena([suite], **settings): score this test as an evaluation. With a suite, it runs once "
        "per sample, and takes `sample`, `prediction` or `answer`. Without, it takes `ask`.",
    )
    config.stash[options.SEARCH_PATH] = list(sys.path)
    config.add_cleanup(config.stash.setdefault(options.TO_THE_END, ExitStack()).close)
    if config.getoption("arena_domain"):
        with _loading(config):
            from pytest_arena.plugin.collection import collection_of

        collection_of(config)  # which objects if the name matches nothing


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    return is_ours(collection_path, config) or None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "SuiteFile | None":
    if not is_suite_file(file_path):
        if file_path.suffix in (".yaml", ".yml") and parent.session.isinitpath(file_path):
            from pytest_arena.plugin.suite_file import object_if_misnamed

            object_if_misnamed(file_path, parent.config)
        return None
    # To find one file, pytest also collects those beside it, and then throws them away.
    is_wanted = any(map(parent.session.isinitpath, (file_path, *file_path.parents)))
    if not (is_wanted or parent.config.getoption("arena_domain")):
        return None
    with _loading(parent.config):
        from pytest_arena.plugin.suite_file import collect_suite

    return collect_suite(file_path, parent)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if report.passed and not report.result and collector.config.getoption("lf", False):
        look_for_marked_tests(collector)
    return report


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("arena")
    if marker and marker.args and not options.leaves_out_arena(metafunc.config):
        from pytest_arena.plugin.marked import parametrize_marked_test

        parametrize_marked_test(metafunc, marker)
    # Not "domain": a test that has its own fixture of that name is none of our business.
    if "_arena_domain" in metafunc.fixturenames:
        from pytest_arena.plugin.collection import collection_of

        domains = collection_of(metafunc.config).domains()
        metafunc.parametrize("_arena_domain", domains, indirect=True)


@pytest.hookimpl(specname="pytest_generate_tests", trylast=True)
def pytest_generate_cases(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("arena")
    if marker and not marker.args and not options.leaves_out_arena(metafunc.config):
        from pytest_arena.plugin.cases import parametrize_cases

        parametrize_cases(metafunc, marker)


@pytest.hookimpl(wrapper=True)
def pytest_collection_finish(session: pytest.Session) -> Generator[None]:
    if collection := session.config.pluginmanager.get_plugin(options.COLLECTION):
        with _loading(session.config):
            from pytest_arena.plugin.startup import start

            start(session, collection)
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session: pytest.Session) -> Generator[None, object, object]:
    """Under xdist, the controller comes to be only within the loop."""
    plugins, failure = session.config.pluginmanager, None
    if controller := plugins.get_plugin(options.CONTROLLER):
        controller.before_loop()
    try:
        return (yield)
    except BaseException as error:
        failure = error
        raise
    finally:
        if controller := plugins.get_plugin(options.CONTROLLER):
            controller.after_loop(failure)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config: pytest.Config, specs: Sequence[Any]) -> None:
    is_remote = any(not spec.popen or spec.chdir for spec in specs)
    uses_rsync = config.getoption("rsyncdir", None) or config.getini("rsyncdirs")
    if is_remote and not uses_rsync and (config.getoption("arena_domain") or names_suites(config)):
        options.shield_paths(config)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput[options.CHANNEL] = node.gateway.newchannel()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any, ids: list[str]) -> None:
    channel = node.workerinput[options.CHANNEL]
    try:
        greeting = channel.receive(timeout=0)  # sent before the ids, if the worker found a suite
    except (channel.TimeoutError, EOFError):
        return
    from pytest_arena.plugin.distributed import welcome_worker

    welcome_worker(node, channel, greeting, ids)
