"""`@pytest.mark.arena`: a test function that runs once per sample of a suite."""

import copy
import inspect
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest
from msgspec import Struct

from pytest_arena.core.errors import OutOfResources, RunStopped, Unavailable
from pytest_arena.core.records import Answer, Json, Record, Sample, Score
from pytest_arena.core.text import one_line, printable
from pytest_arena.plan.plan import Plan
from pytest_arena.plugin.collection import Rows, SuiteReference, collection_of
from pytest_arena.plugin.needs import Fixtures
from pytest_arena.plugin.suite_file import names_of
from pytest_arena.schedule.protocol import Job
from pytest_arena.scorers.context import Judge
from pytest_arena.suites.loading import find_suite_file
from pytest_arena.usercode.definitions import Definition
from pytest_arena.usercode.sources import digest_of

if TYPE_CHECKING:
    from pytest_arena.trial.asking import Asking

FIXTURE = "_arena_question"


class Question(Struct):
    """One item of a marked test. Each of our fixtures gives the member that has its name."""

    job: Job
    sample: Sample
    #: Set once the item is set up.
    record: Record | None = None
    grader: Judge | None = None
    #: For a call within the item: makes it, once the fixtures that it needs are there.
    play: Callable[[], None] | None = None
    #: While a test that takes `ask` runs.
    asking: "Asking | None" = None
    #: Why no more calls may be made, such as that a limit is reached.
    stopped: str = ""

    @property
    def prediction(self) -> str:
        __tracebackhide__ = True
        return self.answered().prediction

    @property
    def answer(self) -> Answer:
        __tracebackhide__ = True
        return copy.deepcopy(self.answered().answer)  # other tests check the same one

    def answered(self) -> Record:
        __tracebackhide__ = True
        if play := self.play:
            self.play = None
            play()
        if self.record is None:
            pytest.fail(
                "the answer is not there yet. A fixture that needs it must name it as a parameter",
                pytrace=False,
            )
        return self.record

    def ask(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if self.asking is None:
            pytest.fail("ask() came after the test had ended, so it cannot count", pytrace=False)
        with self._unless_stopped():
            answer = self.asking.ask(function, *args, **keywords)
        return self._awaited(answer) if inspect.isawaitable(answer) else answer

    def judge(self, *args: Any, **keywords: Any) -> Score:
        __tracebackhide__ = True
        if self.play:
            self.answered()
        if self.grader is None:
            pytest.fail("judge() came after the test had ended, so it cannot count", pytrace=False)
        with self._unless_stopped():
            return self.grader(*args, **keywords)

    async def _awaited(self, answer: Awaitable[Answer]) -> Answer:
        __tracebackhide__ = True
        with self._unless_stopped():
            return await answer

    @contextmanager
    def _unless_stopped(self) -> Iterator[None]:
        try:
            yield
        except (RunStopped, OutOfResources) as cause:
            self.stopped = str(cause)
            pytest.skip(f"not run: {printable(self.stopped)}")

    def __repr__(self) -> str:
        return f"<sample {self.sample.id!r}>"


def question_of(item: pytest.Item) -> Question | None:
    question = getattr(getattr(item, "callspec", None), "params", {}).get(FIXTURE)
    return question if isinstance(question, Question) else None


def asks(metafunc: pytest.Metafunc) -> bool:
    return "_arena_ask" in metafunc.fixturenames


def parametrize_marked_test(metafunc: pytest.Metafunc, marker: pytest.Mark) -> None:
    found, test = collection_of(metafunc.config), metafunc.definition
    if len(marker.args) != 1 or FIXTURE not in metafunc.fixturenames:
        found.problems.append(
            f"{test.nodeid}: the arena marker takes a suite's name, and the test takes `sample`, "
            '`prediction` or `answer`: @pytest.mark.arena("search_arena") '
            "def test_it(sample, prediction)"
        )
        return
    suite = str(marker.args[0])
    try:
        plans = plans_of(metafunc, marker, suite)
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


def plans_of(
    metafunc: pytest.Metafunc, marker: pytest.Mark, suite: str, cases: Rows | None = None
) -> list[Plan]:
    """There are none if the test is refused. Raises `Unavailable` if it is to be skipped."""
    found, test = collection_of(metafunc.config), metafunc.definition
    if _holds_code(marker.kwargs):
        found.problems.append(
            f"{test.nodeid}: name code in the arena marker as a suite does, such as "
            'agent="bot.py:answer", so that every process can find it.'
        )
        return []
    home = metafunc.config.invocation_params.dir
    file = _suite_file(suite, test.path, home) if cases is None else None
    name = f"{metafunc.cls.__name__}.{test.name}" if metafunc.cls else test.name
    if not found.selects(*(names_of(file) if file else [suite if cases is None else name])):
        raise Unavailable(f"--domain does not name {suite if cases is None else name}")
    code, agent = _digests_of_asker(metafunc) if asks(metafunc) else (_digest_of(metafunc), None)
    reference = SuiteReference(
        name,
        found.relative(file) if file else None,
        dict(marker.kwargs) if file else {"domain": suite, **marker.kwargs},
        found.relative(test.path),
        asks_judge="_arena_judge" in metafunc.fixturenames,
        test_code=code,
        agent=agent,
        cases=cases,
    )
    return found.add(test.nodeid, reference, is_named=_is_named(test))


def _definition(
    metafunc: pytest.Metafunc, fixtures: Iterable[str], *others: Path, blind_to: str = ""
) -> Definition:
    """The test, with these fixtures and the helpers that they use, in its file or in the others."""
    test, owner = metafunc.definition, metafunc.cls
    return Definition(
        [file.read_bytes() for file in (test.path, *others)],
        [owner.__name__ if owner else test.name, *fixtures],
        is_left_out=lambda method: method.startswith("test") and method != test.name,
        blind_to=blind_to,
    )


def _digest_of(metafunc: pytest.Metafunc) -> str:
    return _definition(metafunc, metafunc.fixturenames).digest()


def _digests_of_asker(metafunc: pytest.Metafunc) -> tuple[str, Json]:
    """Of how the test checks an answer, and of all that may go into giving one.

    What is handed to `ask` is the agent, whose changes a baseline is there to measure.
    """
    test, found = metafunc.definition, collection_of(metafunc.config)
    used = _definition(metafunc, (), blind_to="ask").names().intersection(metafunc.fixturenames)
    fixtures = Fixtures(test)
    files = {Path(file) for name in metafunc.fixturenames for file in fixtures.files(name)}
    others = sorted(file for file in files - {test.path} if file.is_file())
    imported = {k: v for file in (test.path, *others) for k, v in found.imports_of(file).items()}
    agent = {
        "sha256": _definition(metafunc, metafunc.fixturenames, *others).digest(),
        "imports_sha256": digest_of(imported.values()),
    }
    return _definition(metafunc, used, blind_to="ask").digest(), agent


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
