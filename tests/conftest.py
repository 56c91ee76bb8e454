import gc
import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from pytest_arena.cli import main
from tests.agents.mock_server import MockServer
from tests.project import Project

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("manual"):
            item.add_marker(pytest.mark.timeout(0))
        elif item.get_closest_marker("engine") or item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.timeout(1800))


def pytest_collection_finish():
    gc.freeze()  # every run within a test would otherwise pay for looking through all libraries


@pytest.fixture
def project(pytester, monkeypatch, request):
    """An empty project folder, in which pytest runs."""
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "PYTHONDONTWRITEBYTECODE"):
        monkeypatch.delenv(name, raising=False)
    # Loading the test extra's other plugins would take longer than most of these runs.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_arena.plugin,xdist.plugin")
    if request.config.getoption("long_way"):
        monkeypatch.setenv("PYTEST_ADDOPTS", "-p pytest_timeout")  # any hook in the item phases
    # pytester would unload what a test imports, which breaks libraries that import lazily.
    pytester._sys_modules_snapshot.restore = lambda: None
    return Project(pytester)


@pytest.fixture
def arena():
    """Run an `arena` command in this process, and return click's result."""
    return lambda *args: CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


@pytest.fixture
def server():
    with MockServer() as running:
        yield running
        running.shutdown()


@pytest.fixture(scope="session")
def reference_data():
    if not (folder := os.environ.get("ARENA_REFERENCE_DATA")):
        pytest.skip("ARENA_REFERENCE_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def require():
    """`require(found, "what")` skips a test whose real component is missing; in CI it fails."""

    def check(found, what):
        if not found:
            stop = pytest.fail if os.environ.get("ARENA_REQUIRE_ENGINES") else pytest.skip
            stop(f"{what} is not installed")

    return check
