"""The built-in LLM agent in whole runs."""

import os
import threading
import time

import pytest

from pytest_arena import load_run
from tests.models.mock_server import completion, failure, right_answer

KEY = "sk-test-0123456789abcdef"


@pytest.mark.slow
def test_a_bad_key_stops_quickly_resumes_and_is_stored_nowhere(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    project.quiz(size=100)
    project.suite(agent=None, model="gpt-4o", base_url=server.url, cache="../cache")
    server.respond = lambda request: failure(401, f"Incorrect API key provided: {KEY}")
    stopped = project.run_here()
    assert len(server.requests) <= 5
    assert (stopped.code, stopped.report["counts"]["not_run"]) == (1, 100)
    assert "the server refused the key" in stopped.text

    server.answers(completion(f"You sent {KEY}"), failure(400, f"Bad request from {KEY}"))
    resumed = project.run_here(resume=stopped)
    assert resumed.report["counts"] == {
        "passed": 98,
        "wrong": 0,
        "invalid": 1,
        "error": 1,
        "not_run": 0,
    }
    assert KEY not in stopped.text + resumed.text
    files = [path for path in project.path.rglob("*") if path.is_file()]
    assert [path for path in files if KEY.encode() in path.read_bytes()] == []


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 2])
def test_a_server_that_takes_four_calls_at_once_gets_every_sample(project, server, workers):
    seats = threading.Semaphore(4)

    def respond(request):
        if not seats.acquire(blocking=False):
            return failure(429, "Too many requests", retry_after="0.05")
        time.sleep(0.03)
        seats.release()
        return right_answer(request)

    server.respond = respond
    project.quiz(size=120)
    project.suite(agent=None, model="gpt-4o", base_url=server.url, num_workers=32)
    report = project.run_here("-n", workers).report
    assert (report["total_correct"], report["usage"]["calls"]) == (120, 120)
    assert 120 < len(server.requests) < 200


@pytest.mark.engine
def test_a_real_model_server(project, require):
    url = os.environ.get("ARENA_TEST_MODEL_URL")
    require(url, "A model server at ARENA_TEST_MODEL_URL")
    project.quiz(size=6)
    project.suite(agent=None, min_score=0, cache="../cache")
    model = ("--arena-model", "smollm2", "--arena-base-url", url)

    first = project.run(*model, "--arena-max-tokens", 64, "-n", 2)
    assert first.code == 0
    assert set(load_run(first.folder)["prediction"]) <= {"yes", "no"}, "it honours the schema"
    assert first.report["usage"]["calls"] == 6
    assert first.report["usage"]["output_tokens"] > 0

    cached = project.run(*model, "--arena-max-tokens", 64).report
    assert (cached["usage"]["calls"], cached["usage"]["cached_calls"]) == (0, 6)
    assert cached["question_ids_passed"] == first.report["question_ids_passed"]

    cut_off = project.run(*model, "--arena-max-tokens", 1)
    assert cut_off.report["counts"]["invalid"] == 6
    assert "raise --arena-max-tokens" in cut_off.text

    project.shipped("search_arena")
    demo = project.run(
        *model, "--domain", "search_arena", "--num_samples", 1, "--arena-max-tokens", 64
    )
    assert demo.report["counts"]["passed"] + demo.report["counts"]["wrong"] == 1


def test_an_episode_that_starts_over_pays_for_no_step_twice(project, server):
    project.write(
        "corridor.py",
        """
        from pytest_arena.domains.balrog import Game, View

        class Corridor(Game):
            tasks, default_action, episodes = {"walk": 9}, "no", 2

            def play(self, task, seed):
                for n in range(6):
                    actions = {"yes": "go", "no": "go too"}
                    yield View(goal="Go", actions=actions, text=str(n), progress=n / 5, done=n > 4)
        """,
    )
    project.write("evalsuites/game.yaml", "domain: ../corridor.py:Corridor\nmodel: gpt-4o")
    options = ("--arena-base-url", server.url, "--arena-max-calls=4")
    ran = project.run_here(*options)
    for _ in range(2):
        assert not ran.report["complete"]
        project.run_here(*options, resume=ran)
    assert (ran.report["counts"]["passed"], len(server.requests)) == (2, 10)
