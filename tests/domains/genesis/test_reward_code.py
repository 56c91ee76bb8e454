import textwrap
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_arena.domains.genesis import briefing, tasks
from pytest_arena.domains.genesis.reward_code import InvalidReward, find_reward_code

CODE = """\
import torch

SHARPNESS = 4

def compute_reward(
    env,
):
    speed = bell(env.base_lin_vel[:, 0])
    return speed, {"speed": speed}, {"speed": 1.0}

def bell(x):
    return torch.exp(-SHARPNESS * x**2)
"""
DRAFT = "def compute_reward(env):\n    return 0\n"


@pytest.mark.parametrize(
    "answer",
    [
        CODE,
        "\ufeff" + CODE.replace("\n", "\r\n"),
        textwrap.indent(CODE, "    "),
        f"Here it is:\n```python\n{CODE}```\nIt should walk.",
        f"```\n{CODE}",
        f"A draft:\n```py\n{DRAFT}```\nBetter:\n```py\n{CODE}```\nRun:\n```sh\npytest\n```",
        "1. The code:\n" + textwrap.indent(f"```python\n{CODE}```", "   "),
        f"I start\nfrom the default, and it's short.\n\n{CODE}\nThat's all.\nGood luck!",
    ],
    ids=["bare", "windows", "indented", "fenced", "unclosed", "final", "in a list", "in prose"],
)
def test_the_code_is_found(answer):
    assert find_reward_code(answer) == CODE


def test_a_fence_within_the_code_is_no_code_block():
    code = f'"""Like this:\n```\n{DRAFT}```\n"""\n{CODE}'
    assert find_reward_code(code) == code


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("", "has no `def compute_reward"),
        ("I would write compute_reward to pay for speed.", "has no `def compute_reward"),
        ("So:\ndef compute_reward(env):\n    a = 1\n    b = = 2\n    return a\nOK.", "line 3"),
        ("```python\ndef compute_reward(env):\n    return (1,", "syntax error in line 2"),
        ("def compute_reward(env):\n    break\n    return 1", "'break' outside loop"),
        ("def compute_reward(env):\n    return '\0'", "null bytes"),
        ("def compute_reward(env):\n    return " + "-" * 50_000 + "1", "cannot read"),
        ("def compute_reward():\n    return 1", "must take one argument"),
        ("def compute_reward(self, env):\n    return 1", "must take one argument"),
        ("def compute_reward(env, *, dt):\n    return 1", "must take one argument"),
        ("def compute_reward(env):\n    pass", "returns nothing"),
        ("async def compute_reward(env):\n    return 1", "not a plain function"),
        ("class A:\n    def compute_reward(env):\n        return 1", "at the top level"),
        (CODE + "#" * 100_000, "longer than"),
    ],
    ids=lambda value: value[:24].encode("unicode_escape").decode(),
)
def test_unusable_code_has_its_reason(answer, reason):
    with pytest.raises(InvalidReward, match=reason):
        find_reward_code(answer)


def test_the_code_is_not_run(tmp_path):
    find_reward_code(f"open({str(tmp_path / 'ran')!r}, 'w')\n{CODE}")
    assert not list(tmp_path.iterdir())


def test_strict_warning_filters_do_not_make_code_invalid():
    code = "def compute_reward(env, gain=2):\n    return '\\d', gain is 2\n"
    with warnings.catch_warnings(action="error"):
        assert find_reward_code(code) == code


@pytest.mark.parametrize("task", tasks.TASKS.values(), ids=tasks.TASKS)
def test_the_default_is_an_answer_as_it_stands(task):
    assert find_reward_code(briefing.default_reward(task)) == briefing.default_reward(task)


@given(st.lists(st.sampled_from([*CODE.splitlines(), DRAFT, "```", "```python", "So:", "\t("])))
def test_any_answer_gives_code_that_compiles_or_a_reason(lines):
    try:
        code = find_reward_code("\n".join(lines))
    except InvalidReward:
        return
    assert "compute_reward" in compile(code, "", "exec").co_names
