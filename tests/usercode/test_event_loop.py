"""Async agents share one event loop, which one of them may block."""

import time

import pytest

from pytest_arena.store.opening import open_run


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    ["time.sleep(0.1); await asyncio.sleep(0)", "await asyncio.sleep(0); time.sleep(0.1)"],
    ids=["before an await", "after one"],
)
def test_waiting_for_a_blocked_loop_does_not_count_towards_the_timeout(project, body):
    project.quiz(size=12, agent=f"{body}\nreturn right", num_workers=12, timeout=0.8)
    ran = project.run_here()
    assert (ran.code, project.take_calls()) == (0, list(range(12)))
    assert "an async function blocks the event loop" in ran.text


def test_calls_that_await_run_together_and_earn_no_caution(project):
    project.quiz(
        size=5,
        timeout=30,
        agent="await vars(agent).setdefault('all', asyncio.Barrier(5)).wait()\nreturn right",
    )
    ran = project.run_here()
    assert (ran.code, "cautions" in ran.report) == (0, False)


def test_waiting_for_a_blocked_loop_is_not_latency(project, monkeypatch):
    """By this clock only `time.sleep` takes time."""
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.insert(0, clock[0] + seconds))
    project.quiz(
        size=2,
        agent="""
        both = vars(agent).setdefault("both", asyncio.Barrier(2))
        await both.wait(); time.sleep(3600 * number); await both.wait()
        """,
    )
    assert [record.seconds for record in open_run(project.run_here().folder).results()] == [0, 3600]
