"""`evaluate()` and `compare()`, as a script or a notebook calls them."""

import asyncio
import io
import json
import sys
from functools import partial
from xml.etree import ElementTree

import pandas as pd
import pytest

from pytest_arena import Answer, ArenaError, Domain, Record, Sample, compare, evaluate, load_run
from tests.project import wait_until, without_timings

ROWS = [{"id": n, "text": f"{n} {word}", "label": word} for n, word in enumerate(["yes", "no"] * 4)]
QUIZ = {"domain": "classification", "id_column": "id"}

pytestmark = pytest.mark.usefixtures("project")


def right(inputs):
    return inputs["text"].split()[1]


def wrong_on_3(inputs):
    return "yes" if inputs["text"] == "3 no" else right(inputs)


async def awaited(inputs):
    await asyncio.sleep(0)
    return wrong_on_3(inputs)


class Bot:
    def __call__(self, inputs):
        return wrong_on_3(inputs)

    async def reply(self, inputs):
        return wrong_on_3(inputs)


class TaskAgent:
    def forward(self, inputs):
        return wrong_on_3(inputs), []


def as_dataset(project):
    import datasets

    return datasets.Dataset.from_list(ROWS)


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda project: ROWS, id="list"),
        pytest.param(lambda project: pd.DataFrame(ROWS, index=[7] * 8), id="DataFrame"),
        pytest.param(as_dataset, id="Dataset"),
        pytest.param(lambda project: project.table("rows.csv", ROWS).name, id="file name"),
        pytest.param(lambda project: project.write("rows.yaml", json.dumps(ROWS)), id="YAML rows"),
    ],
)
def test_any_kind_of_data_asks_the_same_questions(project, make):
    asked = []
    run = evaluate(
        make(project), agent=lambda inputs: asked.append(inputs) or wrong_on_3(inputs), **QUIZ
    )
    assert sorted(asked, key=str) == [{"domain": "classification", "text": r["text"]} for r in ROWS]
    assert (run.score, run.passed, run.report["question_ids_failed"]) == (7 / 8, False, ["3"])
    from_file = evaluate(project.table("same.csv", ROWS), agent=right, **QUIZ)
    assert compare(run, from_file)["fixed"] == ["3"]


@pytest.mark.parametrize(
    "agent",
    [wrong_on_3, awaited, Bot(), Bot().reply, partial(awaited), lambda x: awaited(x), TaskAgent],
    ids=["plain", "async", "object", "method", "partial", "gives a coroutine", "class"],
)
def test_any_callable_is_an_agent(agent):
    run = evaluate(ROWS, agent=agent, **QUIZ)
    assert (run.score, run.report["question_ids_failed"]) == (7 / 8, ["3"])


@pytest.mark.parametrize("agent", [wrong_on_3, awaited])
def test_it_works_inside_a_running_event_loop(agent):
    async def cell():
        loop = asyncio.get_running_loop()
        scores = [evaluate(ROWS, agent=agent, **QUIZ).score for _ in range(2)]
        await asyncio.sleep(0)
        return scores, asyncio.get_running_loop() is loop

    assert asyncio.run(cell()) == ([7 / 8, 7 / 8], True)


def test_a_class_is_a_domain_and_needs_no_data():
    class Doubles(Domain):
        def samples(self):
            return [Sample(id=str(n), inputs={"n": n}, label=str(2 * n)) for n in range(4)]

        def evaluate(self, sample, agent):
            return Record(outcome="passed" if agent(sample.inputs) == sample.label else "wrong")

    run = evaluate(domain=Doubles, agent=lambda inputs: inputs["n"] ** 2)
    assert run.report["question_ids_passed"] == ["0", "2"]


def test_a_suite_file_gives_the_folder_that_pytest_writes(project):
    project.quiz(agent="return wrong if number == 3 else right", min_score=0.8)
    ran, run = project.run_here(), evaluate("evalsuites/quiz.yaml", run_id="mine")
    assert run.folder == project.path / "outputs/mine"
    assert run.report == json.loads((run.folder / "report.json").read_text())
    assert without_timings(run.report) == without_timings(ran.report)
    assert {p.name for p in run.folder.iterdir()} == {p.name for p in ran.folder.iterdir()}
    ours, theirs = (folder / "predictions.csv" for folder in (run.folder, ran.folder))
    assert ours.read_bytes() == theirs.read_bytes()
    pd.testing.assert_frame_equal(run.frame(), load_run(run))


def test_an_encoding_that_is_named_is_used(project):
    (project.path / "old.csv").write_bytes("id,text,label\n1,да,yes\n".encode("koi8-r"))
    run = evaluate("old.csv", encoding="koi8-r", agent=lambda inputs: inputs["text"], **QUIZ)
    assert run.frame()["prediction"].tolist() == ["да"]


def test_an_encoding_is_never_guessed(project):
    (project.path / "old.csv").write_bytes("id,text,label\n1,Un café,yes\n".encode("cp1252"))
    with pytest.raises(ArenaError, match="line 2: this is not valid UTF-8"):
        evaluate("old.csv", agent=lambda inputs: "yes", **QUIZ)


def test_keywords_override_a_suite_and_their_paths_start_here(project):
    project.quiz(agent="return wrong", min_score=1)
    project.table("few.csv", ROWS[:2])
    run = evaluate("evalsuites/quiz.yaml", agent=right, dataset="few.csv", output_dir="else")
    assert (run.passed, run.report["total"], project.take_calls()) == (True, 2, [])
    assert run.folder.parent == project.path / "else"


ONE_WRONG = "return wrong if number == 3 else right"
ONE_ERROR = "return 1 / 0 if number == 3 else right"


@pytest.mark.parametrize(
    ("agent", "settings", "passes"),
    [
        ("return right", {}, True),
        (ONE_WRONG, {}, False),
        ("sys.exit(0)", {}, False),
        (ONE_WRONG, {"min_score": 0.9}, True),
        (ONE_WRONG, {"min_score": 0.91}, False),
        (ONE_ERROR, {"min_score": 0.5}, False),
        (ONE_ERROR, {"min_score": 0.5, "max_errors": 1}, True),
        (ONE_WRONG, {"num_samples": 3, "strict": True}, True),
        ("return right", {"max_calls": 9}, False),
        ("return right", {"max_calls": 9, "min_score": 0.1}, False),
        ("return right", {"min_score": 0.1, "early_stop": True, "num_workers": 1}, True),
    ],
    ids=str,
)
def test_passed_is_what_pytest_says(project, agent, settings, passes):
    project.quiz(agent=agent, **settings)
    assert evaluate("evalsuites/quiz.yaml").passed is passes
    assert project.run_here().code == (0 if passes else 1)


def test_a_failure_that_only_warns_passes_in_both(project):
    project.write(
        "soft.py",
        """
        from pytest_arena import Domain, Record, Sample

        class Soft(Domain):
            needs_agent = False
            def samples(self): return [Sample(id="a"), Sample(id="b")]
            def evaluate(self, sample, agent):
                return Record(outcome="passed" if sample.id == "a" else "wrong", advisory=True)
        """,
    )
    suite = project.write("evalsuites/soft.yaml", "domain: ../soft.py:Soft")
    run = evaluate(suite)
    assert (run.score, run.passed, project.run_here().code) == (0.5, True, 0)


def test_a_run_is_a_baseline_and_compares_as_the_command_does(arena):
    old = evaluate(ROWS, agent=right, **QUIZ)
    new = evaluate(ROWS, agent=wrong_on_3, baseline=old, max_drop=0.1, **QUIZ)
    assert (new.passed, new.report["comparison"]["broken"]) == (False, ["3"])
    printed = json.loads(arena("compare", old.folder, new.folder, "--json").stdout)
    assert (printed["delta"], printed["broken"]) == (-1 / 8, ["3"])
    assert compare(old, new) == compare(str(old.folder), new.folder) == printed


def test_compare_refuses_what_it_cannot_pair():
    run = evaluate(ROWS, agent=right, **QUIZ)
    other = evaluate([row | {"text": row["text"] + " ?"} for row in ROWS], agent=right, **QUIZ)
    for old, problem in [("gone", "no run at gone"), (run.report, "two runs"), (other, "differ")]:
        with pytest.raises(ArenaError, match=problem):
            compare(old, run)


@pytest.mark.parametrize(
    ("data", "settings", "named"),
    [
        (ROWS, {"min_scor": 0.5}, "min_score"),
        (ROWS, {"min_score": "high"}, "min_score"),
        (ROWS, {"min_score": float("nan")}, "min_score"),
        (ROWS, {"early_stop": True}, "min_score"),
        (ROWS, {"swap": True}, "swap"),
        (ROWS, {"agent": None}, "agent"),
        (ROWS, {"agent": lambda: "yes"}, "not an agent"),
        (ROWS, {"domain": None}, "domain"),
        (ROWS, {"label_column": "team"}, "team"),
        (ROWS, {"dataset": "quiz.csv"}, "both data and dataset"),
        (ROWS, {"resume_from": "gone"}, "resume_from"),
        (ROWS, {"answers": "gone", "agent": None}, "no run at gone"),
        (ROWS, {"baseline": "gone"}, "no run at gone"),
        ([], {}, "no (rows|samples)"),
        (["yes", "no"], {}, "dict|object"),
        (3, {}, "int"),
        (None, {}, "dataset"),
        ("gone.csv", {}, "gone.csv"),
        ("gone.yaml", {}, "gone.yaml"),
    ],
)
def test_bad_input_is_refused_in_keywords_and_leaves_nothing(project, data, settings, named):
    with pytest.raises(ArenaError, match=named) as refusal:
        evaluate(data, **QUIZ | {"agent": right} | settings)
    assert "--" not in str(refusal.value)
    assert list(project.path.glob("outputs/*")) == []


def test_what_stopped_a_run_and_what_forbids_its_resume_are_keywords():
    run = evaluate(ROWS, agent=right, max_calls=2, run_id="first", **QUIZ)
    assert "max_calls 2 is reached" in repr(run)
    assert "--" not in repr(run) + run.report["stopped"]
    with pytest.raises(ArenaError, match=r"with resume_from .* another run_id"):
        evaluate(ROWS, agent=right, run_id="first", **QUIZ)
    with pytest.raises(ArenaError, match=r"agent's code.* add force_resume"):
        evaluate(ROWS, agent=wrong_on_3, resume_from=run, **QUIZ)


def test_a_command_in_an_error_keeps_its_flags(project):
    with pytest.raises(ArenaError, match="arena curate polyglot --data-dir nowhere"):
        evaluate(domain="polyglot", data_dir="nowhere", agent=right)


def test_a_setting_without_effect_warns_at_the_callers_line():
    with pytest.warns(UserWarning, match="max_drop has no effect") as caught:
        evaluate(ROWS, agent=right, max_drop=0.1, **QUIZ)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_notebook_shows_a_table_in_which_markup_stays_text():
    markup = "</td><script>alert(1)</script>&amp;"

    def agent(inputs):
        if inputs["text"] == "3 no":
            raise ValueError(markup)
        return right(inputs)

    run = evaluate(ROWS, agent=agent, min_score=0.5, run_id="shown", **QUIZ)
    table = ElementTree.fromstring(f"<p>{run._repr_html_()}</p>")
    assert {element.tag for element in table.iter()} == {"p", "table", "tr", "th", "td"}
    for shown in ("".join(table.itertext()), repr(run)):
        for part in (markup, "0.875", "max_errors is 0", "shown"):
            assert part in shown
    assert len(table[0]) < 15


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty = lambda: is_terminal


@pytest.mark.parametrize("place", ["terminal", "notebook", "log"])
def test_progress_is_shown_where_somebody_watches(monkeypatch, place):
    monkeypatch.setattr(sys, "stderr", screen := Screen(place == "terminal"))
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", type(sys)("ipykernel"))

    def agent(inputs):
        if inputs["text"] == "5 no" and place != "log":
            wait_until(lambda: "5 of 8 done" in screen.getvalue(), seconds=10)
        return right(inputs)

    assert evaluate(ROWS, agent=agent, num_workers=1, **QUIZ).passed
    assert bool(screen.getvalue()) == (place != "log")


async def streamed(inputs):
    for letter in right(inputs):
        yield letter


@pytest.mark.parametrize("agent", [streamed, lambda inputs: (letter for letter in right(inputs))])
def test_an_answer_in_pieces_is_joined(agent):
    assert evaluate(ROWS, agent=agent, **QUIZ).score == 1


def test_what_one_scorer_does_to_an_answer_does_not_reach_the_next():
    scorers = {
        "takes": lambda sample, answer: bool(answer.messages.pop()),
        "counts": lambda sample, answer: len(answer.messages) == 1,
    }
    said = Answer("yes", [{"role": "assistant", "content": "yes"}])
    assert evaluate(ROWS, agent=lambda inputs: said, scorers=scorers).passed
