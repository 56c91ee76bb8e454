"""What a suite's scorers make of a run: outcomes, the primary score, errors and resumes."""

import csv
import json

import pytest

from pytest_arena import Answer, ArenaError, Score, evaluate, load_run
from tests.models.mock_server import completion
from tests.project import without_timings
from tests.trial.exam import SUITE, scores

SHORT = {"type": "length", "max_words": 1}
WORDY = "return wrong if number == 0 else f'{right} indeed' if number == 1 else right"
FRAGILE = """
from pathlib import Path

def fragile(sample, answer):
    assert sample.id != "1" or Path("mended").exists(), "a bug"
    return True
"""


def test_every_scorer_must_pass_and_the_agent_is_asked_once(exam, project):
    exam.set({"right": "contains", "short": SHORT}, WORDY)
    ran = project.run_here()
    assert (ran.code, ran.report["score"], project.take_calls()) == (1, 0.5, [0, 1, 2, 3])
    assert scores(ran.report) == {"right": 0.75, "short": 0.75}
    assert list(ran.cases.values()) == ["failure", "failure", "passed", "passed"]
    assert '[0] right: read "no"' in ran.text


@pytest.mark.slow
def test_pytest_workers_evaluate_and_a_second_scoring_agree(exam, project):
    exam.set({"right": "contains", "short": SHORT}, WORDY, slices="half", repeats=2)
    first = project.run_here()
    others = [project.run_here("-n", 2).report, evaluate(SUITE).report]
    project.take_calls()
    others.append(evaluate(SUITE, answers=first.folder).report)
    assert list(map(without_timings, others)) == [without_timings(first.report)] * 3
    assert project.take_calls() == []


def test_one_deciding_scorer_gives_its_mean_and_an_advisory_one_fails_nothing(exam):
    exam.set()
    graded = {"type": lambda sample, answer: 0.25, "threshold": 0.2}
    never = {"type": lambda sample, answer: False, "advisory": True}
    run = evaluate(SUITE, scorers={"graded": graded, "never": never})
    assert (run.score, run.passed, scores(run.report)) == (0.25, True, {"graded": 0.25, "never": 0})


def test_a_trial_to_which_no_scorer_applies_is_skipped_and_said_to_be(exam, project):
    exam.set({"some": "../checks.py:some"})
    project.write(
        "checks.py", "def some(sample, answer) -> bool | None: return sample.id == '0' or None"
    )
    ran = project.run_here()
    assert (ran.code, list(ran.cases.values())) == (0, ["passed", *["skipped"] * 3])
    assert ran.report["selection"] == {"selected": 1, "available": 4, "skipped": 3}
    assert "1 of 4" in ran.text
    assert project.run_here("--arena-strict").code == 1


def test_a_scorer_that_forgets_to_return_false_does_not_pass_bad_answers(exam, project):
    exam.set({"any": {"type": "length", "max_words": 9}, "some": "../checks.py:some"})
    project.write("checks.py", "def some(sample, answer): return sample.id == '0' or None")
    ran = project.run_here()
    assert (ran.code, ran.report["counts"]["error"]) == (1, 3)
    assert "annotate it `-> bool | None`" in ran.text


@pytest.mark.parametrize("gate", [{}, {"min_score": 0.1}], ids=["ungated", "gated"])
def test_a_run_in_which_nothing_was_scored_does_not_pass(exam, project, gate):
    exam.set({"none": "../checks.py:none"}, **gate)
    project.write("checks.py", "def none(sample, answer) -> None: return None")
    assert (project.run_here().code, evaluate(SUITE).passed) == (1, False)
    assert "the scorer none returned None each time" in repr(evaluate(SUITE))


def test_a_scorer_that_raises_is_an_error_and_a_resume_only_scores(exam, project):
    exam.set({"right": "exact", "fragile": "../checks.py:fragile"}, min_score=0.5)
    project.write("checks.py", FRAGILE)
    first = project.run_here()
    assert (first.code, first.cases["sample[1]"], project.take_calls()) == (
        1,
        "error",
        [0, 1, 2, 3],
    )
    assert "the scorer fragile failed: AssertionError: a bug" in first.text
    assert [found["errors"] for found in first.report["metrics"].values()] == [0, 1]
    project.write("mended", "")
    assert (project.run_here(resume=first).code, project.take_calls()) == (0, [])


@pytest.mark.parametrize(
    "settings",
    [{"domain": "classification"}, {"scorers": {"right": "exact"}}],
    ids=["beside a domain", "advisory"],
)
def test_the_error_of_a_scorer_that_decides_nothing_counts_in_its_metric(exam, project, settings):
    fragile = {"type": "../checks.py:fragile", "advisory": "scorers" in settings}
    exam.set(**settings | {"scorers": settings.get("scorers", {}) | {"fragile": fragile}})
    project.write("checks.py", FRAGILE)
    run = evaluate(SUITE)
    assert (run.passed, run.score, scores(run.report)["fragile"]) == (True, 1, 0.75)
    assert "the scorer fragile failed 1 time" in repr(run)
    gates = [{"metric": "fragile", "min": 0.5}]
    assert not evaluate(SUITE, gates=gates).passed
    project.write("mended", "")
    project.take_calls()
    assert evaluate(SUITE, gates=gates, resume_from=run).passed
    assert project.take_calls() == []


def test_beside_a_domain_scorers_leave_the_outcomes_alone(exam):
    exam.set({"never": {"type": "regex", "pattern": "x"}}, domain="classification")
    run = evaluate(SUITE)
    assert (run.passed, run.report["overall_accuracy"]) == (True, 1)
    assert scores(run.report) == {"never": 0, "macro_f1": 1}


def test_an_error_of_the_agent_counts_against_every_metric(exam):
    exam.set({"right": "exact", "short": SHORT}, "assert number; return right")
    found = evaluate(SUITE).report["metrics"]
    assert [(each["score"], each["n"], each["errors"]) for each in found.values()] == [
        (0.75, 4, 1)
    ] * 2


def test_a_resume_under_another_scorer_keeps_the_answers_and_no_old_score(exam, project):
    exam.set({"right": "contains", "short": SHORT}, WORDY)
    first = evaluate(SUITE)
    project.take_calls()
    exam.suite({"right": "exact"})
    again = evaluate(SUITE, resume_from=first)
    assert (scores(again.report), project.take_calls()) == ({"right": 0.5}, [])
    assert load_run(again.folder)["right"].tolist() == [0, 0, 1, 1]


def test_an_edited_scorer_is_run_again_and_an_unchanged_one_is_not(exam, project):
    exam.set(size=1)
    seen = []

    def counted(sample, answer):
        seen.append(sample.id)
        return True

    first = evaluate(SUITE, scorers={"counted": counted, "other": lambda s, a: True})
    again = evaluate(
        SUITE, scorers={"counted": counted, "other": lambda s, a: 0}, resume_from=first
    )
    assert (seen, first.passed, again.passed) == (["0"], True, False)


def test_a_scorer_may_be_async_and_one_that_hangs_is_an_error(exam):
    import asyncio

    async def slow(sample, answer):
        await asyncio.sleep(60 * (sample.id == "1"))
        return Score(0.5, True, "half")

    exam.set(size=2)
    assert evaluate(SUITE, scorers=slow, timeout=1).frame()["outcome"].tolist() == [
        "passed",
        "error",
    ]


def test_a_scorer_cannot_change_what_the_next_one_sees(exam):
    def meddle(sample, answer):
        answer.output["city"], sample.label = "Rome", "Rome"
        return True

    run = evaluate(
        [{"q": "?", "label": "Oslo"}],
        agent=lambda inputs: {"city": "Paris"},
        scorers={"meddle": meddle, "right": {"type": "exact", "field": "city"}},
    )
    assert (run.passed, run.frame()["output"][0]) == (False, {"city": "Paris"})


def test_the_agent_sees_no_label_and_no_answer_of_any_scorer(project):
    seen = []
    rows = [{"q": "?", "label": "a", "gold": "b", "tests": "pass"}]
    scorers = {"one": "exact", "two": {"type": "exact", "label_column": "gold"}}
    evaluate(rows, agent=seen.append, scorers=scorers)
    assert seen == [{"domain": "scored", "q": "?", "tests": "pass"}]


def test_answers_in_a_column_need_no_agent_and_may_be_conversations(project):
    call = {"id": "c", "function": {"name": "add", "arguments": "{}"}}
    said = [{"role": "assistant", "tool_calls": [call]}, {"role": "assistant", "content": "4"}]
    rows = [{"q": n, "label": 4, "out": out} for n, out in enumerate([said, "It is 4.", ""])]
    run = evaluate(rows, answer_column="out", scorers="number")
    frame = run.frame()
    assert frame["outcome"].tolist() == ["passed", "passed", "invalid"]
    assert (frame["tool_calls"][0][0].name, run.report["usage"]["calls"]) == ("add", 0)


def test_an_edited_answer_in_a_column_is_not_resumed_as_the_old_one(project):
    rows = [{"q": "?", "label": "a", "out": "a"}]
    first = evaluate(rows, answer_column="out", scorers="exact")
    again = {"answer_column": "out", "scorers": "exact", "resume_from": first}
    with pytest.raises(ArenaError, match="Cannot resume"):
        evaluate([rows[0] | {"out": "b"}], **again)
    assert evaluate([rows[0] | {"out": "b"}], force_resume=True, **again).score == 0


def test_json_reports_each_field(project):
    rows = [{"q": n, "label": {"city": "Oslo", "zip": n}} for n in range(4)]
    run = evaluate(rows, agent=lambda inputs: Answer({"city": "Oslo", "zip": 0}), scorers="json")
    fields = run.report["metrics"]["json"]["fields"]
    assert {name: each["score"] for name, each in fields.items()} == {"city": 1, "zip": 0.25}
    assert "json: zip" in repr(run)


def test_the_built_in_agent_is_asked_for_the_form_that_a_scorer_needs(project, server):
    server.respond = lambda request: completion("It is large.\nANSWER: B")
    rows = [{"q": "Which is largest?", "options": ["Mars", "Jupiter"], "label": "Jupiter"}]
    scorers = {"long": {"type": "length", "min_words": 2}, "json": lambda sample, answer: True}
    scorers["right"] = {"type": "choice", "choices_column": "options"}
    assert evaluate(rows, scorers=scorers, model="m", base_url=server.url).passed
    system, user = (message["content"] for message in server.requests[0]["messages"])
    assert "letter" in system
    assert (user.count("Jupiter"), "B. Jupiter" in user or "B) Jupiter" in user) == (1, True)


def test_predictions_have_each_score_and_its_reason_as_text(exam):
    exam.set(size=1)
    run = evaluate(SUITE, scorers={"half": lambda sample, answer: Score(0.5, reason="=1+1")})
    with (run.folder / "predictions.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["half (dataset)"], row["half"], row["outcome"]) == ("a", "0.5", "wrong")
    assert row["half (reason)"] == "'=1+1"


@pytest.mark.parametrize(
    ("label", "answer", "scorer"),
    [("1000", "1,000", "number"), (json.dumps(["a", "b"]), "a", "exact")],
)
def test_exact_match_names_the_scorer_that_would_do(project, label, answer, scorer):
    run = evaluate([{"q": "?", "label": label}], agent=lambda _: answer, domain="exact_match")
    assert (run.score, f"{{right: {scorer}}}" in repr(run)) == (0, True)


def test_exact_match_takes_equal_unicode_forms_for_equal(project):
    for strict in (False, True):
        settings = {"domain": "exact_match", "case_sensitive": strict}
        assert evaluate(
            [{"q": "?", "label": "caf\xe9"}], agent=lambda _: "cafe\u0301", **settings
        ).passed


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("scorers:\n  a:\n    type: regex\n    pattern: '('", "line 6"),
        ("scorers:\n  a: {type: json, schema: {type: 7}}", "line 4"),
        ("scorers:\n  a: exact\n  b: {type: exact, field: 'a[['}", "line 5"),
        ("scorers:\n  a: numbr", "line 4.*number"),
        ("scorers:\n  a: {type: number, tolerence: 1}", "line 4.*Did you mean 'tolerance'"),
        ("scorers:\n  a: {type: exact, label_column: gold}", "line 4.*gold"),
        ("scorers:\n  score: exact", "line 4.*cannot be called"),
        ("scorers:\n  a: {type: judge, preset: correct}", "line 4.*needs a judge"),
        ("scorers: exact\nslices: [halve]", "line 4.*halve"),
        ("scorers: exact\nanswer_column: text", "both agent and answer_column"),
        ("scorers:\n  a: {type: judge, rubric: rubric.md}", "line 4.*{file: rubric.md}"),
        ("scorers:\n  a: {type: judge, rubric: Short, and kind.}", "line 4.*Quote"),
        ("scorers:\n  - a: {type: exact}", "line 4.*Remove the dash"),
        ('scorers:\n  a: {type: regex, pattern: "\\d"}', "line 4.*single quotes"),
        ("scorers: exact\ninput_columns: [text, label]", "no label.*`label_column`"),
        ("scorer: exact", "line 3.*Did you mean 'scorers'"),
    ],
)
def test_a_mistake_is_refused_with_its_line_before_any_call(exam, project, lines, said):
    exam.set()
    project.write("bad.arena.yaml", f"dataset: quiz.csv\nagent: agent.py\n{lines}\n")
    with pytest.raises(ArenaError, match=said):
        evaluate("bad.arena.yaml")
    assert project.take_calls() == []


def test_a_scorer_may_do_without_the_suites_label(project):
    rows = [{"q": "?", "label": "Oslo", "out": {"city": "Oslo"}}]
    shape = {"type": "json", "schema": {"required": ["city"]}, "label_column": ""}
    scorers = {"shape": shape, "right": {"type": "exact", "field": "city"}}
    assert evaluate(rows, answer_column="out", scorers=scorers).passed


def test_a_column_may_be_spelt_in_two_ways(project):
    rows = [{"q": "?", "label": "a", "out": "a", "language": "en"}]
    settings = {"slices": "Language", "gates": [{"slice": {"language": "en"}, "min": 1}]}
    assert evaluate(rows, answer_column="out", scorers="exact", **settings).passed
