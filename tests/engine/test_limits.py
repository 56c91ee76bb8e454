import threading
from types import SimpleNamespace

import pytest

from pytest_arena.agents.meter import TIMED_OUT
from pytest_arena.engine.limits import Limits
from pytest_arena.errors import RunStopped
from pytest_arena.settings import Settings


def limits_of(**endpoints):
    plans = [
        SimpleNamespace(settings=Settings(num_workers=99, **settings), endpoints={name})
        for name, settings in endpoints.items()
    ]
    return Limits(plans)


def test_a_429_narrows_the_window_and_successes_widen_it_again():
    limits = limits_of(a={}, b={})
    for _ in range(16):
        limits.acquire("a")
    limits.release("a", 0.0, retry_after=0.0)
    assert limits.endpoints["a"].window == 8
    limits.release("a", 0.0, retry_after=0.0)
    assert limits.endpoints["a"].window == 8, "that call was sent before the window shrank"
    assert limits.endpoints["b"].window > 99
    for _ in range(14):
        limits.release("a", 0.0)
    for _ in range(100):
        limits.acquire("a")
        limits.release("a", 0.0)
    assert limits.endpoints["a"].window > 16


def test_the_strictest_suite_limits_the_calls_of_all():
    limits = limits_of(a={"max_calls": 5}, b={"max_calls": 1}, c={})
    limits.acquire("a")
    with pytest.raises(RunStopped, match="--arena-max-calls 1 is reached"):
        limits.acquire("c")


def test_a_rate_is_shared_only_if_every_suite_has_it():
    same, apart = limits_of(a={"rpm": 6}, b={"rpm": 6}), limits_of(a={"rpm": 6}, b={})
    assert same.endpoints["a"].rate is same.endpoints["b"].rate
    assert [endpoint.rate.spacing for _, endpoint in sorted(apart.endpoints.items())] == [10, 0]


@pytest.mark.parametrize(
    ("costs", "said"), [([1.0, TIMED_OUT], r"\$2 spent"), ([TIMED_OUT] * 3, "not known")]
)
def test_timeouts_are_not_free(costs, said):
    limits = limits_of(a={"max_cost": 2})
    for cost in costs:
        limits.acquire("a")
        limits.release("a", cost)
    with pytest.raises(RunStopped, match=said):
        limits.acquire("a")


def test_a_stop_reaches_calls_that_wait_for_their_turn():
    limits = limits_of(a={"rpm": 0.001})
    limits.acquire("a")
    threading.Timer(0.05, limits.refuse, ["interrupted"]).start()
    with pytest.raises(RunStopped, match="interrupted"):
        limits.acquire("a")
