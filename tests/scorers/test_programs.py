import os
import shutil

import pytest

from pytest_arena.errors import ArenaError, Unavailable
from pytest_arena.records import Answer
from tests.scorers.scoring import build, no_judge, outcome, sample, score

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the sandbox needs a POSIX shell")

CODE = {"type": "code", "program": "{prompt}{answer}\n{test}\n"}
ROW = {"prompt": 'def double(n):\n    """Twice n."""\n', "test": "assert double(2) == 4"}
RIGHT = "def double(n):\n    return 2 * n\n"
UNITTEST = """import unittest
class Test(unittest.TestCase):
    def test(self):
        self.assertEqual(double(2), 4)
if __name__ == "__main__":
    unittest.main()
"""
PRINTS_ALL_IT_FINDS = """import os, sys
for name in os.listdir():
    print(open(name).read())
print(sys.orig_argv, os.environ)
frame = sys._getframe()
while frame := frame.f_back:
    print(frame.f_locals)
sys.stdout.flush()
os._exit(0)
"""


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("    return 2 * n\n", "passed"),
        ("    return n\n", "wrong"),
        ("", "invalid"),
        ("```js\nlet x\n```", "invalid"),
        (f"Sure:\n```python\n{RIGHT}```\nUse it so:\n```python\ndouble(input())\n```", "passed"),
        ("1. Code:\n   ```\n   def double(n):\n       return 2 * n\n   ```", "passed"),
        (f"<think>\n```python\ndef no(\n```\n</think>\n```python\n{RIGHT}", "passed"),
        ("    return 2 * n\n```\nThat doubles it.", "passed"),
        ('    """\n    ```\n    """\n    return 2 * n + "<think>".count("{test}")', "passed"),
        (f"{RIGHT}if __name__ == '__main__':\n    double(input())\n", "passed"),
        ("    import sys; sys.exit(0)", "wrong"),
        ("    import os; os._exit(0)", "wrong"),
        ("raise SystemExit", "wrong"),
        ("double = exit", "wrong"),
        ("    return n" + "\r" * 9 + "exit(0)", "wrong"),
        (PRINTS_ALL_IT_FINDS, "wrong"),
    ],
    ids=range(16),
)
def test_outcomes(output, expected):
    assert outcome(CODE, output, **ROW) == expected


@pytest.mark.parametrize("test", [UNITTEST, ["assert double(0) == 0", "assert double(2) == 4"]])
def test_tests_by_unittest_or_as_a_list(test):
    row = {**ROW, "test": test}
    assert outcome(CODE, RIGHT, **row) == "passed"
    assert outcome(CODE, "    return n", **row) == "wrong"
    assert outcome(CODE, "    exit(0)", **row) == "wrong"


def test_the_template_is_filled_once_and_other_braces_stay():
    program = (
        "{answer}\nassert {n for n in {1, 2}} != {} and f'{{got}}' == '{cell}'[1:-1]\n"
        "assert {names} == ['a', 'b']"
    )
    config = {"type": "code", "program": program}
    assert outcome(config, "got = 'answer'", cell="{answer}", names=["a", "b"]) == "passed"


def test_the_reason_names_the_failure():
    reason = score(CODE, "    return n", **ROW).reason
    assert reason == "the tests failed: AssertionError, at: assert double(2) == 4"
    endless = score({**CODE, "timeout": 0.2}, "    while True: pass", **ROW)
    assert (endless.passed, "time limit of 0.2 s" in endless.reason) == (False, True)


def test_the_columns_after_the_answer_are_hidden():
    scorer = build({"type": "code", "program": "{prompt}{answer}\n{test}\ncheck({entry_point})"})
    assert scorer.columns == ["prompt", "test", "entry_point"]
    assert scorer.hidden_columns == ["test", "entry_point"]
    with pytest.raises(ArenaError, match=r"sample s1 has no column 'test'\. Did you mean 'tests'"):
        scorer.check([sample(prompt="", tests="")])


def test_with_no_sandbox_it_refuses_and_never_scores(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    scorer = build(CODE, unsandboxed=False)
    with pytest.raises(Unavailable, match="bubblewrap"):
        scorer.check([sample(**ROW)])
    with pytest.raises(Unavailable):
        scorer.score(sample(**ROW), Answer(RIGHT), no_judge)


@pytest.mark.engine
def test_in_the_sandbox_the_code_sees_none_of_our_files(require, tmp_path):
    require(shutil.which("bwrap"), "bubblewrap")
    (file := tmp_path / "answers.txt").touch()
    scorer = build(CODE, unsandboxed=False)
    answer = Answer(f"import os\nassert not os.path.exists({str(file)!r})\n{RIGHT}")
    assert scorer.score(sample(**ROW), answer, no_judge).passed
    assert not scorer.score(sample(**ROW), Answer(PRINTS_ALL_IT_FINDS), no_judge).passed
