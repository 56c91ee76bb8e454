import asyncio
import sys
import typing
from decimal import Decimal
from functools import partial

import numpy as np
import pytest

from pytest_arena.core.errors import ArenaError, BadValue
from pytest_arena.core.records import Score
from tests.scorers.scoring import build, from_yaml, score

MAYBE = bool | None
CHECKS = "def polite(sample, answer):\n    return 'please' in answer.text\nit = polite\n"


@pytest.fixture(autouse=True)
def _own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.mark.parametrize(
    ("returned", "value", "passed"),
    [
        (True, 1, True),
        (np.False_, 0, False),
        (np.float32(0.5), 0.5, True),
        (Decimal("0.25"), 0.25, False),
        (Score(0.5), 0.5, True),
        (Score(1, np.False_), 1, False),
    ],
)
def test_what_a_function_may_return(returned, value, passed):
    result = score({"type": lambda sample, answer: returned, "threshold": 0.5}, "")
    assert (type(result.value), result.value) == (float, value)
    assert result.passed is passed


@pytest.mark.parametrize(
    ("returned", "error"),
    [
        ("yes", TypeError),
        (Score(0, "too long"), TypeError),
        (np.array([True]), TypeError),
        (Score("1"), TypeError),
        (7, ValueError),
        (Score(-0.1), ValueError),
        (float("nan"), ValueError),
    ],
)
def test_what_it_may_not(returned, error):
    with pytest.raises(error, match="Scorer 'it' returned"):
        score(lambda sample, answer: returned, "")


def returning(annotation, **names):
    """A function that falls off its end, as it would be in a module with these names."""
    exec(f"def check(sample, answer, more=1){annotation}: pass", names)
    return names["check"]


NAMES = vars(typing) | {"Score": Score, "Maybe": bool | None}


@pytest.mark.parametrize(
    "annotation",
    [
        *("bool | None", "Optional[Score]", "Union[float, None]", "Literal[True, None]"),
        *("'Maybe'", "'Absent | None'", "Optional['Absent']", "Annotated[Maybe, 1]"),
        "Awaitable[Maybe]",
    ],
)
def test_none_does_not_apply_where_the_annotation_allows_it(annotation):
    check = returning(f" -> {annotation}", **NAMES)
    assert score(check, "") is None
    assert score(partial(check, more=2), "") is None


@pytest.mark.parametrize(
    "annotation", ["", " -> bool", " -> 'Absent'", " -> Any", " -> Coroutine[None, None, bool]"]
)
def test_otherwise_none_is_an_error(annotation):
    with pytest.raises(ArenaError, match=r"returned None.*Return False.*`-> bool \| None`"):
        score(returning(annotation, **NAMES), "")


def test_none_from_an_async_function_or_an_object():
    class Check:
        async def __call__(self, sample, answer) -> "MAYBE":
            return None

    async def forgetful(sample, answer):
        pass

    assert asyncio.run(score(Check(), "")) is None
    with pytest.raises(ArenaError, match="returned None"):
        asyncio.run(score(forgetful, ""))


def test_an_exception_passes_through():
    def asserting(sample, answer):
        assert answer.text

    with pytest.raises(AssertionError):
        score(asserting, "")


def test_an_async_function():
    async def half(sample, answer):
        return 0.5

    assert asyncio.run(score(half, "")) == Score(0.5, False, "returned 0.5")


def test_it_and_its_judge_get_the_narrowed_answer_and_its_own_label():
    def kind(sample, answer, judge):
        assert (sample.label, answer.output, answer.text) == ("gold", [1], "[1]")
        return judge("Kind?")

    def judge(rubric, choices=None, *, text=None, label=None):
        return Score(1, True, f"{rubric} {text} {label}")

    config = {"type": kind, "field": "a", "label_column": "other"}
    assert score(config, {"a": [1]}, "x", judge=judge, other="gold").reason == "Kind? [1] gold"
    assert build(config).asks_judge


def test_further_keys_are_typed_or_follow_their_annotations():
    seen = []

    def check(sample: "Absent", answer, plain, text: str, most: "float", *, n=3, **rest):  # noqa: F821
        seen.extend([plain, text, most, n, rest])
        return True

    score({"type": check, **from_yaml("{plain: [1, '2'], text: 1.10, most: '2', z: null}")}, "")
    assert seen == [[1, "2"], "1.10", 2.0, 3, {"z": None}]


def limited(sample, answer, limit: int, threshold=0.1):
    return len(answer.text) <= limit


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (lambda answer: True, r"function of \(sample, answer\)"),
        (lambda answer, judge: True, r"function of \(sample, answer\)"),
        (limited, "needs the key `limit`"),
        ({"type": limited, "limt": 1}, "Did you mean 'limit'"),
        ({"type": limited, "limit": "many"}, "`limit`: .*valid integer"),
        ({"type": limited, "limit": 1, "threshold": 0.5}, "Rename its parameter"),
    ],
)
def test_a_function_that_cannot_be_called_so_is_refused(config, message):
    with pytest.raises(BadValue, match=message):
        build(config)


@pytest.mark.parametrize(
    "spec", ["checks.py:polite", "checks.py", "checks:polite", "pack.c:polite"]
)
def test_a_function_beside_the_suite(tmp_path, spec):
    (tmp_path / "pack").mkdir()
    for name in ("checks.py", "pack/c.py"):
        (tmp_path / name).write_text(CHECKS)
    assert score(spec, "please", folder=tmp_path).passed


def test_its_digest_is_of_its_code_and_not_of_its_place(tmp_path):
    digests = []
    for name, source in {"a": CHECKS, "b": CHECKS, "c": CHECKS.replace("please", "ta")}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "checks.py").write_text(source)
        digests.append(build("checks.py:polite", tmp_path / name).digest)
    assert digests[0] == digests[1] != digests[2]
    assert (
        build({"type": limited, "limit": 1}).digest != build({"type": limited, "limit": 2}).digest
    )


def test_a_package_offers_a_scorer_by_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "manners.py").write_text(CHECKS)
    (info := tmp_path / "manners-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: manners\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[pytest_arena.scorers]\ncourteous = manners:polite\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert score("courteous", "please").passed
    with pytest.raises(BadValue, match="Did you mean 'courteous'"):
        build("curteous")
