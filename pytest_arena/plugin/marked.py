"""`@pytest.mark.arena`: a test function that runs once per sample of a suite."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from numbers import Real
from pathlib import Path
from typing import Any

import pytest

from pytest_arena.core.errors import RunStopped, Unavailable
from pytest_arena.core.records import Record, Sample, Score
from pytest_arena.core.text import one_line, printable
from pytest_arena.plugin.collection import SuiteReference, collection_of
from pytest_arena.plugin.suite_file import names_of
from pytest_arena.schedule.protocol import Job
from pytest_arena.scorers.context import Judge
from pytest_arena.suites.loading import find_suite_file
from pytest_arena.usercode.definitions import Definition

FIXTURE = "_arena_question"


@dataclass
class Question:
    job: Job
    sample: Sample
    #: Set once the item is set up.
    record: Record | None = None
    judge: Judge | None = None
    #: Why the judge may not be asked, such as that a limit is reached.
    stopped: str = ""

    def ask_judge(self, *args: Any, **keywords: Any) -> Score:
        __tracebackhide__ = True
        assert self.judge is not None
        try:
            return self.judge(*args, **keywords)
        except RunStopped as cause:
            self.stopped = str(cause)
        pytest.skip(f"not run: {printable(self.stopped)}")

    def __repr__(self) -> str:
        return f"<sample {self.sample.id!r}>"


def question_of(item: pytest.Item) -> Question | None:
    question = getattr(getattr(item, "callspec", None), "params", {}).get(FIXTURE)
    return question if isinstance(question, Question) else None


def parametrize_marked_test(metafunc: pytest.Metafunc, marker: pytest.Mark) -> None:
    found, test = collection_of(metafunc.config), metafunc.definition
    if len(marker.args) != 1 or FIXTURE not in metafunc.fixturenames:
        found.problems.append(
            f"{test.nodeid}: the arena marker takes a suite's name, and the test takes `sample`, "
            '`prediction` or `answer`: @pytest.mark.arena("search_arena") '
            "def test_it(sample, prediction)"
        )
        return
    if _holds_code(marker.kwargs):
        found.problems.append(
            f"{test.nodeid}: name code in the arena marker as a suite does, such as "
            'agent="bot.py:answer", so that every process can find it.'
        )
        return
    suite = str(marker.args[0])
    file = _suite_file(suite, test.path, metafunc.config.invocation_params.dir)
    settings = dict(marker.kwargs) if file else {"domain": suite, **marker.kwargs}
    name = f"{metafunc.cls.__name__}.{test.name}" if metafunc.cls else test.name
    reference = SuiteReference(
        name,
        found.relative(file) if file else None,
        settings,
        found.relative(test.path),
        asks_judge="_arena_judge" in metafunc.fixturenames,
        test_code=_code_of(metafunc),
    )
    try:
        if not found.selects(*(names_of(file) if file else [suite])):
            raise Unavailable(f"--domain does not name {suite}")
        plans = found.add(test.nodeid, reference, is_named=_is_named(test))
    except Unavailable as error:
        skip = pytest.mark.skip(reason=printable(str(error)))
        metafunc.parametrize(FIXTURE, [pytest.param(None, marks=skip, id=suite)], indirect=True)
        return
    if plans:
        questions = [
            pytest.param(
                Question(Job(plan.name, index), plan.samples[trial.sample_id]),
                id=f"{trial.name}-{plan.entry}" if plan.entry else trial.name,
            )
            for index, trial in enumerate(plans[0].trials)
            for plan in plans
        ]
        metafunc.parametrize(FIXTURE, questions, indirect=True)


def _code_of(metafunc: pytest.Metafunc) -> str:
    """A digest of the test, with the fixtures and helpers in its file that it uses."""
    test, owner = metafunc.definition, metafunc.cls
    definition = Definition(
        [test.path.read_bytes()],
        [owner.__name__ if owner else test.name, *metafunc.fixturenames],
        is_left_out=lambda method: method.startswith("test") and method != test.name,
    )
    return definition.digest()


def checking_result(test: Callable[..., Any]) -> Callable[..., Any]:
    """pytest passes a test that returns its verdict in place of asserting it."""

    def check(result: object) -> None:
        __tracebackhide__ = True
        if result is not None and not (result >= 1 if isinstance(result, Real) else result):  # type: ignore[operator]
            said = result.reason if isinstance(result, Score) else one_line(repr(result))
            pytest.fail(f"the test returned {said}", pytrace=False)

    @wraps(test)
    def plain(*args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        result = test(*args, **keywords)
        return result if _is_pending(result) else check(result)

    @wraps(test)
    async def awaited(*args: Any, **keywords: Any) -> None:
        __tracebackhide__ = True
        check(await test(*args, **keywords))

    return awaited if inspect.iscoroutinefunction(test) else plain


def _is_pending(result: object) -> bool:
    """pytest fails a test that returns such a thing."""
    return not isinstance(result, Score) and (
        inspect.isawaitable(result) or inspect.isasyncgen(result)
    )


def _holds_code(value: object) -> bool:
    members = value.values() if isinstance(value, dict) else value
    is_nested = isinstance(value, dict | list | tuple)
    return any(map(_holds_code, members)) if is_nested else callable(value)  # type: ignore[call-overload]


def _suite_file(suite: str, test_file: Path, home: Path) -> Path | None:
    """A path from the test's folder, or the nearest suite of that name. None: a domain's name."""
    if suite.endswith((".yaml", ".yml")):
        return test_file.parent / suite
    return find_suite_file(suite, *test_file.parents, home)


def _is_named(test: pytest.Item) -> bool:
    """Whether the command line names the test, its class or its file."""
    own = test.nodeid.split("::")[1:]
    named = (arg.partition("[")[0].split("::") for arg in test.config.args)
    return any(
        (test.config.invocation_params.dir / file).resolve() == test.path.resolve()
        and names == own[: len(names)]
        for file, *names in named
    )
