import pytest

from pytest_arena import evaluate
from pytest_arena.agents.meter import Meter
from pytest_arena.records import Record
from pytest_arena.store.stored import open_run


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
