import importlib.util
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_arena.errors import Unavailable
from pytest_arena.scorers import maths
from tests.scorers.scoring import build, outcome, sample, score


@pytest.fixture
def installed(require):
    require(importlib.util.find_spec("math_verify"), "math-verify")


@pytest.mark.parametrize(
    ("output", "label", "expected"),
    [
        (r"With 3 steps, we get $\boxed{0.5}$.", r"\frac{1}{2}", "passed"),
        ("1+x^2", "x^2+1", "passed"),
        ("**2*pi*r**2**", r"2\pi r^2", "passed"),
        ("y^2+1", "x^2+1", "wrong"),
        (r"\sqrt{8}", r"It is $\boxed{2\sqrt2}$ by step 3.", "passed"),
        (r"2\sqrt{3}", "2", "wrong"),
        ("The answer is 18.", "9 * 2 = 18\n#### 18", "passed"),
        (r"\boxed{3}", ["2", "6/2"], "passed"),
        (r"\boxed{[0,1]}", "[0, 1]", "passed"),
        (r"\boxed{1}", "[0, 1]", "wrong"),
        (r"\boxed{\text{Evelyn}}", r"\text{Evelyn}", "passed"),
        (r"<think>\boxed{2}</think>I cannot say.", "2", "invalid"),
        ("", "2", "invalid"),
    ],
)
def test_outcomes_off_the_main_thread(installed, output, label, expected):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(outcome, "math", output, label).result() == expected


@pytest.mark.engine
def test_an_endless_expression_is_given_up_and_the_next_is_scored(installed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(maths, "TIMEOUT_SECONDS", 0.5)
        result = score("math", r"\boxed{9^{9^{9^{9}}}}", "2")
    assert (result.passed, result.invalid) == (False, True)
    assert "within 0.5 s" in result.reason
    assert outcome("math", "4/2", "2") == "passed"


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(Unavailable, match=r"pytest-arena\[math\]"):
        build("math").check([sample("1")])
