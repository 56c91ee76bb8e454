"""Fixtures for asking a mock model."""

import os
from contextlib import ExitStack, closing
from importlib.util import find_spec

import pytest

from pytest_arena import evaluate
from pytest_arena.core.records import Record
from pytest_arena.core.settings import ModelSettings
from pytest_arena.metering.meter import Meter
from pytest_arena.models.client import connect
from pytest_arena.store.opening import open_run
from tests.models.provider_mocks import Chat, ProviderServer, named


@pytest.fixture
def pauses(monkeypatch):
    asked = []
    monkeypatch.setattr(Meter, "pause", lambda meter, seconds: asked.append(seconds))
    return asked


@pytest.fixture
def ask(project, server, pauses):
    """Run the first sample's trials with these settings, and return the last record."""
    project.quiz(size=2)

    def run(**settings):
        project.suite(**{"agent": None, "model": "gpt-4o", "base_url": server.url} | settings)
        done = evaluate("evalsuites/quiz.yaml", num_samples=1, num_workers=1)
        stopped = Record(outcome="not_run", message=done.report.get("stopped"))
        run.records = open_run(done.folder).results() or [stopped]
        return run.records[-1]

    return run


@pytest.fixture
def mock(request, require, monkeypatch, tmp_path):
    """A server of the vendor that `on` names, in an environment without any account."""
    require(issubclass(request.param, Chat) or find_spec("pydantic_ai"), "The extra `providers`")
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "AZURE_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "AWS_")):
            monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with ProviderServer(request.param()) as server:
        yield server


@pytest.fixture
def open_api(mock):
    def opened(**settings):
        return stack.enter_context(closing(connect(ModelSettings(**named(mock) | settings))))

    with ExitStack() as stack:
        yield opened


@pytest.fixture
def put(project, mock, pauses):
    """Ask the mock about one row, whose label is yes, and return the record."""

    def run(row=None, **settings):
        rows = [(row or {"question": "Well?"}) | {"label": "yes"}]
        done = evaluate(rows, **{"scorers": "contains"} | named(mock) | settings)
        run.report = done.report
        return next(iter(open_run(done.folder).results()), None)

    return run
