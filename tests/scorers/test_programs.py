import os
import shutil

import pytest

from pytest_arena.core.errors import ArenaError, Unavailable
from pytest_arena.core.records import Answer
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


def fenced(*blocks):
    return "".join(f"Then:\n```python\n{block}\n```\n" for block in blocks)


BY_TABLE = "def double(n):\n    return TABLE[n]"
WRONG = "def double(n):\n    return n"
OWN_TEST = "from solution import double\ndef test_it():\n    assert double(1) == 3\ntest_it()"
REPLIES = {
    "imports": fenced("import operator", "def double(n):\n    return operator.mul(n, 2)"),
    "constants before": fenced("TABLE = [0, 2]", "TABLE.append(4)", BY_TABLE),
    "constants after": fenced(BY_TABLE, "TABLE = [0, 2, 4]", "TABLE = []"),
    "a helper after": fenced("def double(n):\n    return add(n)", "def add(n):\n    return n + n"),
    "set-up": fenced(f"TABLE = []\ndef fill():\n    TABLE.extend([0, 2, 4])\nfill()\n{BY_TABLE}"),
    "wrapped": fenced(f"{WRONG}\nonce = double\ndouble = lambda n: 2 * once(n)"),
    "own tests": fenced(RIGHT, OWN_TEST),
    "own tests within": fenced(RIGHT + OWN_TEST),
    "an example's imports": fenced(RIGHT, "import solution\ndef main():\n    solution.double(1)"),
    "an example within": fenced(f"{RIGHT}n = int(input())\nresult = double(n)\nprint(result)"),
    "an example on one line": fenced("def double(n):\n    return K * n\nK = 2; double(input())"),
    "a session": fenced(">>> double(1)\n2", RIGHT),
    "a correction": fenced("def double(n):\n    twice it", WRONG, RIGHT),
    "a body": fenced("    return 2 * n", OWN_TEST),
    "future": fenced(
        "from __future__ import annotations\ndef double(n: Absent):\n    return 2 * n"
    ),
    "prose before the fence": f"Here you are: ```python\n{RIGHT}```",
    "prose after the fence": f"```python\n{RIGHT}``` That is all.",
    "code before the fence": f"```python\n{RIGHT.strip()}```\nThat is all.",
    "code after the fence": f"```python {RIGHT}```",
    "one line": "Try ```python def double(n): return 2 * n``` for that.",
    "a nested list": "- a\n    ```python\n    def double(n):\n        return 2 * n\n    ```",
    "a list's item": "1. ```python\n   def double(n):\n       return 2 * n\n   ```",
    "a quotation": "> ```python\n> def double(n):\n>\n>     return 2 * n\n> ```",
    "inline code before the fence": f"Use `double`. ```\n{RIGHT}```",
    "two fences on a line": f"```\nfrom math import *\n``` and ```python\n{RIGHT}pi\n```",
    "an example first": fenced("from solution import double\nprint(double(input()))", RIGHT),
    "a lambda": fenced("double = lambda n: 2 * n\nprint(double(input()))"),
    "a class's own base": fenced(
        f"from io import StringIO\nclass StringIO(StringIO): pass\n{RIGHT}"
    ),
    "windows": fenced(f"{RIGHT}print('é', double(input()))").replace("\n", "\r\n"),
    "backticks in code": f"# as in: ```python\n{RIGHT}",
}


@pytest.mark.parametrize("reply", REPLIES.values(), ids=REPLIES)
def test_the_solution_is_taken_whole_and_alone(reply):
    assert score(CODE, reply, **ROW).reason == "the tests passed"


@pytest.mark.parametrize(
    "reply",
    [fenced(RIGHT, WRONG), fenced(RIGHT) + "No:\n```python\ndef double(n", fenced(WRONG, OWN_TEST)],
    ids=["replaced", "cut off", "with its own test"],
)
def test_the_last_solution_stands(reply):
    assert outcome(CODE, reply, **ROW) == "wrong"


def test_no_line_of_the_tests_is_taken_for_an_example():
    program = f"{RIGHT}assert double({{answer}}) == 4\ndouble(0)"
    assert outcome({"type": "code", "program": program}, "3") == "wrong"
    assert outcome({"type": "code", "program": program}, "2") == "passed"


def test_a_script_runs_whole():
    config = {"type": "code", "program": "{answer}\nassert total == 6"}
    script = f"{RIGHT}total = 0\nfor n in range(3):\n    total += double(n)"
    assert outcome(config, fenced("import math", script)) == "passed"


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
