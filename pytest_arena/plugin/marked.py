"""`@pytest.mark.arena`: a test function that runs once per sample of a suite."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_arena.engine.protocol import Job
from pytest_arena.errors import Unavailable
from pytest_arena.plugin.catalogue import Recipe, catalogue
from pytest_arena.plugin.collection import names_of
from pytest_arena.records import Sample
from pytest_arena.text import printable

FIXTURE = "_arena_question"


@dataclass
class Question:
    job: Job
    sample: Sample
    prediction: str = ""

    def __repr__(self) -> str:
        return f"<sample {self.sample.id!r}>"


def question_of(item: pytest.Item) -> Question | None:
    question = getattr(getattr(item, "callspec", None), "params", {}).get(FIXTURE)
    return question if isinstance(question, Question) else None


def parametrize_marked_test(metafunc: pytest.Metafunc, marker: pytest.Mark) -> None:
    found, test = catalogue(metafunc.config), metafunc.definition
    if len(marker.args) != 1 or FIXTURE not in metafunc.fixturenames:
        found.problems.append(
            f"{test.nodeid}: the arena marker takes a suite's name, and the test takes `sample` "
            'or `prediction`: @pytest.mark.arena("search_arena") def test_it(sample, prediction)'
        )
        return
    suite = str(marker.args[0])
    file = _suite_file(suite, test.path, metafunc.config.invocation_params.dir)
    settings = dict(marker.kwargs) if file else {"domain": suite, **marker.kwargs}
    name = f"{metafunc.cls.__name__}.{test.name}" if metafunc.cls else test.name
    recipe = Recipe(
        name, found.relative(file) if file else None, settings, found.relative(test.path)
    )
    try:
        if not found.selects(*(names_of(file) if file else [suite])):
            raise Unavailable(f"--domain does not name {suite}")
        plan = found.add(test.nodeid, recipe, insist=False)
    except Unavailable as error:
        skip = pytest.mark.skip(reason=printable(str(error)))
        metafunc.parametrize(FIXTURE, [pytest.param(None, marks=skip, id=suite)], indirect=True)
        return
    if plan is not None:
        questions = [
            Question(Job(plan.name, index), plan.samples[trial.sample_id])
            for index, trial in enumerate(plan.trials)
        ]
        metafunc.parametrize(FIXTURE, questions, ids=[t.name for t in plan.trials], indirect=True)


def _suite_file(suite: str, test_file: Path, home: Path) -> Path | None:
    """A path from the test's folder, or the nearest suite of that name. None: a domain's name."""
    if suite.endswith((".yaml", ".yml")):
        return test_file.parent / suite
    places = (
        f"{suite}.arena.yaml",
        f"{suite}.arena.yml",
        f"evalsuites/{suite}.yaml",
        f"evalsuites/{suite}.yml",
    )
    candidates = (folder / place for folder in (*test_file.parents, home) for place in places)
    return next((path for path in candidates if path.is_file()), None)
