"""Nothing passes for want of a look."""

import json
import unicodedata

import pytest

from pytest_arena import ArenaError, evaluate, report_usage
from tests.numbered import erring_below, right_below, rows, run


def test_a_gate_says_on_how_many_answers_it_rests():
    def even(sample, answer) -> bool | None:
        return True if int(sample.id) < 3 else None

    keys = {"scorers": {"right": "exact", "some": even}, "gates": [{"metric": "some", "min": 1}]}
    new = run(20, min_score=0.5, baseline=run(20, scorers=keys["scorers"]), **keys)
    assert [gate["reason"].rpartition("(")[2] for gate in new.report["gates"]] == [
        "20 answers)",
        "p = 1, 20 paired samples)",
        "3 of 20 answers)",
    ]


RUDE = {"type": "contains", "value": "fool", "field": "reply", "advisory": True}


@pytest.mark.parametrize(
    ("unread", "passes"), [(None, True), (lambda n: "you fool", False), (lambda n: 1 / 0, False)]
)
def test_an_answer_that_was_not_read_counts_against_a_max(unread, passes):
    def answer(number):
        return unread(number) if unread and number < 2 else {"reply": "Hello"}

    scorers = {"short": {"type": "length", "max_words": 9}, "rude": RUDE}
    found = run(20, answer, scorers=scorers, gates=[{"metric": "rude", "max": 0.05}], max_errors=2)
    assert found.passed == passes


def test_cheap_errors_do_not_lower_the_cost_that_a_max_sees():
    def answer(number):
        report_usage(cost=0.001 if number < 10 else 1)
        return erring_below(10)(number)

    gate = {"metric": "cost_per_sample", "max": 0.6}
    assert not run(20, answer, gates=[gate], max_errors=10).passed


MARKED = """
import pytest
tries = []

@pytest.mark.arena("quiz", min_score=0)
{}
"""


@pytest.mark.parametrize(
    ("test", "score"),
    [
        ("def test_it(sample, prediction): return sample.id == '0'", 0.25),
        ("def test_it(sample, prediction): return 0.5", 0),
        ("def test_it(sample, prediction): pass", 1),
        ("class TestIt:\n    def test_it(self, prediction): return False", 0),
    ],
)
def test_a_marked_test_that_returns_false_does_not_pass(project, test, score):
    project.quiz(size=4)
    ran = project.run_here(target=project.write("test_it.py", MARKED.format(test)))
    [report] = ran.folder.glob("*/report.json")
    assert json.loads(report.read_text())["overall_accuracy"] == score


ROLLED = """def test_it(sample, prediction):
    with open("tries", "a") as file:
        file.write(sample.id)
    assert sample.id == "0" or open("tries").read().count(sample.id) > 1
"""


def test_a_marked_test_is_not_rolled_until_it_passes(project):
    project.quiz(size=4)
    test = project.write("test_it.py", MARKED.replace("=0", "=0.9").format(ROLLED))
    ran = project.run_here("-p", "pytest_rerunfailures", "--reruns=2", target=test)
    report = ran.folder / "test_it/report.json"
    assert (ran.code, json.loads(report.read_text())["overall_accuracy"]) == (1, 0.25)
    project.run_here("--lf", target=test, resume=ran)
    assert "gate" not in json.loads(report.read_text())


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *((name, "x") for name in ("answer", "Label", "answerKey", "expected_output", "gold_sql")),
        *((name, "x") for name in ("Correct Answer", "target_scores", "canonical_solution")),
        ("options", [{"text": "a", "is_correct": True}, {"text": "b", "is_correct": False}]),
        ("mc", {"choices": ["a", "b"], "labels": [1, 0]}),
        ("metadata", {"source": "web", "answer": "x"}),
    ],
)
def test_default_inputs_that_hold_the_answer_are_refused(column, cell):
    table, keys = [{"q": "Which?", "fact": "x", column: cell}], {"label_column": "fact"}
    keys |= {"agent": lambda inputs: "x", "scorers": "exact"}
    with pytest.raises(ArenaError, match=rf"{column}.*input_columns: \[q\]"):
        evaluate(table, **keys)
    assert evaluate(table, input_columns=["q", column], **keys).passed


def test_other_default_inputs_are_given_and_the_header_lists_them(project):
    row = {"q": "x", "answer_a": "x", "target_language": "de", "label": "x"}
    row["choices"] = json.dumps({"text": ["a", "b"], "label": ["A", "B"]})
    project.table("t.csv", [row])
    project.write("bot.py", "def agent(inputs): return inputs['q']")
    suite = project.write("t.arena.yaml", "dataset: t.csv\nagent: bot.py\nscorers: exact")
    ran = project.run_here(target=suite)
    assert (ran.code, "inputs     q, answer_a, target_language, choices" in ran.text) == (0, True)


def test_slice_values_that_look_alike_are_one():
    spellings = ["Zoë", "Zoë", " ZOË ", unicodedata.normalize("NFD", "zoë")]
    table = rows(40, who=lambda n: spellings[n % 4] if n < 20 else "Al")
    gates = [{"slice": {"who": "zoË"}, "min": 0.9, "no_regression": True}]
    new = run(table, right_below(10), baseline=run(table), gates=gates)
    assert {name: part["n"] for name, part in new.report["slices"]["who"].items()} == {
        "Al": 20,
        "Zoë": 20,
    }
    assert new.report["comparison"]["slices"]["who"].keys() == {"Al", "Zoë"}
    assert "0.5 is below min 0.9 (20 answers)" in new.report["gate"]["reason"]


@pytest.mark.parametrize("line", ['shard = "1/2"', 'answers = "old"', "force_resume = true"])
def test_the_defaults_refuse_what_belongs_to_one_run(project, line):
    project.write("pyproject.toml", f"[tool.arena]\n{line}\n")
    with pytest.raises(ArenaError, match=r"line 2: \w+ belongs to one run"):
        run(2)
