"""Every call's cost is reported, and its time is its own."""

import json
import time

import pytest

from pytest_arena import evaluate, report_usage
from pytest_arena.schedule.limits import Limits
from tests.models.mock_server import completion

A_CENT = "import pytest_arena; pytest_arena.report_usage(cost=0.01); return right"
ABSURD = "float('nan'), float('inf'), -1, 1e308, 10**5000, 'many', [1], 1j, object()"


@pytest.mark.parametrize("name", ["input_tokens", "cost"])
def test_absurd_usage_loses_no_answer_and_blocks_no_report(project, name):
    project.quiz(
        size=18,
        agent=f"""
        import pytest_arena
        pytest_arena.report_usage(output_tokens=1, model="gpt-4o", {name}=[{ABSURD}][number // 2])
        return right
        """,
    )
    ran = project.run_here()
    assert (ran.code, ran.report["usage"]["tokens"], ran.report["usage"]["cost"]) == (0, 18, None)
    assert "some usage was not a number" in ran.text


def test_a_servers_absurd_usage_loses_no_answer(project, server):
    replies = [completion("yes") for _ in range(5)]
    for (_, body, _), tokens in zip(
        replies, [10**400, -5, "many", float("nan"), {"a": 1}], strict=True
    ):
        body["usage"]["prompt_tokens"] = tokens
    server.answers(*replies)
    project.quiz(size=5)
    project.suite(agent=None, model="gpt-4o", base_url=server.url)
    report = project.run_here().report
    assert (report["total_correct"], report["counts"]["error"]) == (3, 0)
    assert (report["usage"]["tokens"], report["usage"]["cost"]) == (0, None)


def test_samples_that_a_test_then_skips_are_paid_for(project):
    project.quiz(agent=A_CENT)
    project.write(
        "test_it.py",
        """
        import pytest

        @pytest.mark.arena("quiz")
        def test_it(sample):
            if int(sample.id) < 7:
                pytest.skip()
        """,
    )
    ran = project.run_here(target="test_it.py")
    usage = json.loads((ran.folder / "test_it/report.json").read_text())["usage"]
    assert (usage["calls"], usage["skipped"]["calls"]) == (3, 7)
    assert "7 calls, $0.0700 on samples that were then skipped" in ran.text


def test_answers_that_no_scorer_applies_to_are_paid_for(project):
    project.write(
        "rules.py", "def odd(sample, answer) -> bool | None: return int(sample.id) % 2 == 1 or None"
    )
    project.quiz(agent=A_CENT, domain=None, scorers={"odd": "../rules.py:odd"})
    usage = project.run_here().report["usage"]
    assert (usage["calls"], usage["skipped"]["calls"]) == (5, 5)


def test_a_call_that_fails_is_paid_for(project):
    project.quiz(agent=A_CENT.replace("return right", "raise OSError"))
    assert project.run_here().report["usage"]["cost"] == pytest.approx(0.1)


def test_waiting_for_a_turn_is_not_latency(project, monkeypatch):
    """By this clock a turn takes a day to come, and a call takes an hour."""
    clock, acquire = [0.0], Limits.acquire

    def acquire_slowly(limits, endpoint):
        acquire(limits, endpoint)
        clock[0] += 86_400

    monkeypatch.setattr(Limits, "acquire", acquire_slowly)
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.insert(0, clock[0] + seconds))
    project.quiz(size=3, agent="time.sleep(3600); return right", num_workers=1, rpm=6000)
    assert set(project.run_here().report["usage"]["latency"].values()) == {3600}


def test_a_timeout_mark_holds_for_its_own_tests_calls_alone(project):
    project.quiz(size=2, agent="time.sleep(0.3); return right")
    project.write("hangs.py", "import threading\ndef agent(inputs): threading.Event().wait(30)")
    project.write(
        "test_it.py",
        """
        import pytest

        @pytest.mark.timeout(0.1, func_only=True)
        @pytest.mark.arena("quiz", agent="hangs.py")
        def test_it(prediction): pass
        """,
    )
    ran = project.run_here("evalsuites", "-p", "pytest_timeout", target="test_it.py")
    assert list(ran.cases.values()) == ["error", "error", "passed", "passed"]
    assert "no answer within the timeout of 0.1 s" in ran.text


def test_what_a_scorer_spends_is_reported_and_held_to_the_limit(project):
    def costly(sample, answer):
        return report_usage(cost=1) or True

    project.quiz(agent=A_CENT, domain=None)
    run = evaluate("evalsuites/quiz.yaml", scorers=costly, max_cost=2.5, num_workers=1)
    assert (run.report["complete"], run.report["judge_usage"]["cost"]) == (False, 3)
