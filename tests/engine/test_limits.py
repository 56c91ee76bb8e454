import threading

import pytest

from pytest_arena.agents.context import TIMED_OUT
from pytest_arena.engine.limits import Limits
from pytest_arena.errors import RunStopped
from pytest_arena.settings import Settings


def test_a_429_narrows_the_window_and_successes_widen_it_again():
    limits = Limits([Settings()])
    for _ in range(16):
        limits.acquire()
    limits.release(0.0, retry_after=0.0)
    assert limits.window == 8
    limits.release(0.0, retry_after=0.0)
    assert limits.window == 8, "that call was sent before the window shrank"
    for _ in range(14):
        limits.release(0.0)
    for _ in range(100):
        limits.acquire()
        limits.release(0.0)
    assert limits.window > 16


def test_the_strictest_suite_sets_a_limit():
    limits = Limits([Settings(max_calls=5), Settings(max_calls=1), Settings()])
    limits.acquire()
    with pytest.raises(RunStopped, match="--arena-max-calls 1 is reached"):
        limits.acquire()


@pytest.mark.parametrize(
    ("costs", "said"), [([1.0, TIMED_OUT], r"\$2 spent"), ([TIMED_OUT] * 3, "not known")]
)
def test_timeouts_are_not_free(costs, said):
    limits = Limits([Settings(max_cost=2)])
    for cost in costs:
        limits.acquire()
        limits.release(cost)
    with pytest.raises(RunStopped, match=said):
        limits.acquire()


def test_a_stop_reaches_calls_that_wait_for_their_turn():
    limits = Limits([Settings(rpm=0.001)])
    limits.acquire()
    threading.Timer(0.05, limits.refuse, ["interrupted"]).start()
    with pytest.raises(RunStopped, match="interrupted"):
        limits.acquire()
