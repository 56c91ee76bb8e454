"""Async agents share one event loop, which one of them may block."""

import pytest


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
