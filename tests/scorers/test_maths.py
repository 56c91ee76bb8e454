import importlib.util
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_arena.core.errors import Unavailable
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
        (r"\boxed{3.83 \times 10^{35}}", "3.83e35", "passed"),
        ("The answer is 7.2e15.", r"7.2 \times 10^{15}", "passed"),
        ("It is 1.3 x 10^-27 kg", "1.3E-27", "passed"),
        (r"\boxed{1.4 \times 10^{-27}}", "1.3e-27", "wrong"),
        (r"\boxed{-1 + 2e}", "2e-1", "passed"),
        (r"\boxed{0.0000004}", "0.0000002", "wrong"),
        (r"\boxed{0.0000004}", "0", "wrong"),
        (r"\boxed{(1, 0.0000004)}", "(1, 0.0000002)", "wrong"),
        (r"\boxed{x = 0.0000004}", "x = 0.0000002", "wrong"),
        (r"\boxed{\frac{1}{2^{99}}}", r"\frac{1}{2^{98}}", "wrong"),
        (r"\boxed{0.033333}", r"\frac{1}{30}", "passed"),
        (r"\boxed{0.0000002}", r"\frac{1}{5000000}", "passed"),
        ("The answer is 5√7", "5", "wrong"),
        ("The answer is 5√7.", r"\sqrt{175}", "passed"),
        ("The answer is 6*pi", "6", "wrong"),
        ("So we get 6 pi (roughly).", r"6\pi", "passed"),
        ("The answer is 2 + sqrt(3)", "2", "wrong"),
        ("The answer is 3x² + 1", "1+3x^2", "passed"),
        ("The answer is 3x", "3", "wrong"),
        ("The answer is **18**.", "18", "passed"),
        ("The answer is 18 - a dozen and a half.", "18", "passed"),
        (r"So we have $x \in [0, 1]$ here.", "[0, 1]", "passed"),
        (r"The answer is $\sqrt[3]{8}$", "2", "passed"),
        (r"So the range must be $[0, 1]$.", "[0, 1]", "passed"),
        (r"So the range must be $[0, 1] \cup [2, 3]$.", r"[0,1]\cup[2,3]", "passed"),
        ("So it must be $64$ [2] in all.", "64", "passed"),
        ("The answer is $3k + 1$", "1+3k", "passed"),
        ("The answer is 3k", "3", "wrong"),
        (r"\boxed{6m + 1}", "$6m + 1$", "passed"),
        ("The answer is 3 1/2", "3.5", "passed"),
        ("The answer is 2½", "2", "wrong"),
        ("The answer is 5 or 7", "5", "wrong"),
        ("The answer is 5 squared", "25", "passed"),
        ("The answer is 3 factorial", "6", "passed"),
        ("It is the square root of 7", "7", "wrong"),
        ("The answer is negative 5", "5", "wrong"),
        ("The answer is 5 thousand", "5 million", "wrong"),
        (r"\boxed{5 \text{ million}}", "5", "wrong"),
        ("It costs $5 million in all.", "5000000", "passed"),
        (r"\boxed{12500}", "12 500", "passed"),
        ("The tower has 64 floors [2] in all.", "64", "passed"),
        ("It costs $5, so both cost $10.", "10", "passed"),
        (r"First $2$. The answer is $2 \oplus_{$", "2", "wrong"),
        (r"$\boxed{8}$. Or rather $\boxed{", "8", "invalid"),
        (r"$\boxed{8}$. Or rather $\boxed{\frac{1}{2}", "8", "invalid"),
        (r"$\boxed{8}$. Wait, that is wrong.", "8", "invalid"),
        (r"$\boxed{8}$ was a slip, and it is $\boxed{9}$", "9", "passed"),
        (r"$\boxed{1}$ and $\boxed{2}$", "2, 1", "passed"),
        (r"$\boxed{1}$ or $\boxed{2}$", "2", "wrong"),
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
