"""Work that would never end is one error, and the next answer is scored."""

import pytest

from pytest_arena import Answer, ToolCall, evaluate
from pytest_arena.scorers import patterns, schemas
from pytest_arena.scorers.time_limit import ProcessPool

pytestmark = pytest.mark.slow

BACKTRACKS = r"^(\w+\s?)+[.!?]$"
ENDLESS = "Thanks for your question about the refund policy today friend :)"


def with_result(text):
    return Answer("", tool_calls=[ToolCall("look", {}, text)])


@pytest.mark.parametrize(
    ("scorer", "output", "label"),
    [
        ({"type": "regex", "pattern": BACKTRACKS}, str, ""),
        ({"type": "regex", "pattern": ".*" * 12 + r"\.$"}, str, ""),
        ({"type": "exact", "extract": BACKTRACKS}, str, "Thanks"),
        ({"type": "json", "schema": {"items": {"pattern": BACKTRACKS}}}, lambda text: [text], ""),
        ({"type": "json", "schema": {"patternProperties": {BACKTRACKS: {}}}}, lambda t: {t: 1}, ""),
        ({"type": "tools", "failed": BACKTRACKS}, with_result, "[]"),
    ],
    ids=["regex", "many repeats", "extract", "pattern", "patternProperties", "failed"],
)
def test_a_pattern_that_backtracks(scorer, output, label, monkeypatch, tmp_path):
    for module in (patterns, schemas):
        monkeypatch.setattr(module, "TIMEOUT_SECONDS", 0.2)
    rows = [{"q": text, "label": label} for text in (ENDLESS, "Thanks.")]
    run = evaluate(
        rows, agent=lambda inputs: output(inputs["q"]), scorers={"it": scorer}, output_dir=tmp_path
    )
    frame = run.frame()
    assert list(frame["outcome"]) == ["error", "passed"]
    assert "within 0.2 s" in frame["message"][0]
    assert not run.passed


def test_what_the_function_raises_comes_through():
    with pytest.raises(ValueError, match=r"math domain error|nonnegative"):
        ProcessPool("math").call("sqrt", -1, seconds=5)


def test_a_module_that_does_not_load_is_named():
    with pytest.raises(ImportError, match="No module named 'absent'"):
        ProcessPool("absent").call("any", seconds=5)
