"""`arena report`, `arena compare` and `arena ensemble`."""

import json
import shutil

import pytest

from pytest_arena import load_run
from pytest_arena.domain_utils import get_saved_score

LABELS = ["accept", "reject"] * 10


@pytest.fixture
def bare_run(tmp_path):
    """A HyperAgents folder in which the given rows are wrong."""

    def write(name, wrong=(), answers=None, labels=LABELS, text="paper", first_id=0):
        other = {"accept": "reject", "reject": "accept"}
        given = {n: other[labels[n]] for n in wrong} | (answers or {})
        rows = [
            f"{n},{text} {n},{label},{given.get(n, label)}"
            for n, label in enumerate(labels, first_id)
        ]
        (tmp_path / name).mkdir()
        header = "question_id,paper_text,outcome,prediction"
        (tmp_path / name / "predictions.csv").write_text("\n".join([header, *rows]) + "\n")
        return tmp_path / name

    return write


def report_in(folder):
    return json.loads((folder / "report.json").read_text())


@pytest.mark.parametrize(
    "name",
    [
        "search_arena__gpt4o",
        "paper_review__gpt4o",
        "paper_review__gpt4omini",
        "imo_grading__model_labelled",
        "imo_proof__gradings",
    ],
)
def test_report_reproduces_hyperagents_scores(arena, reference_data, tmp_path, name):
    original = reference_data / "scored_runs" / name
    shutil.copyfile(original / "predictions.csv", tmp_path / "predictions.csv")
    for _ in range(2):  # the second time, on whatever the first left in the folder
        assert arena("report", "--domain", name.split("__")[0], "--dname", tmp_path).exit_code == 0
    expected, ours = report_in(original), report_in(tmp_path)
    assert {key: ours[key] for key in expected} == expected
    assert (tmp_path / "predictions.csv").read_bytes() == (
        original / "predictions.csv"
    ).read_bytes()


def test_two_real_runs_are_within_noise(arena, reference_data):
    runs = [
        reference_data / f"scored_runs/paper_review__{model}" for model in ("gpt4o", "gpt4omini")
    ]
    result = arena("compare", *runs, "--json")
    comparison = json.loads(result.stdout)
    assert (len(comparison["fixed"]), len(comparison["broken"])) == (51, 55)
    assert (round(comparison["p_value"], 4), comparison["verdict"]) == (0.7709, "inconclusive")
    assert result.exit_code == 0


def test_null_like_predictions_stay_text(arena, bare_run):
    folder = bare_run("run", answers={0: "None", 1: "NA", 2: "nan", 3: ""}, labels=LABELS[:4])
    arena("report", "--dname", folder)
    report = report_in(folder)
    assert list(report["label_distribution"]["prediction"]) == ["none", "na", "nan"]
    assert (report["total"], report["label_distribution_alignment"]) == (4, 0)
    assert load_run(folder)["prediction"].tolist() == ["None", "NA", "nan", ""]


def test_compare_exits_1_when_worse_and_names_unmatched_ids(arena, bare_run):
    old, new = bare_run("old", labels=LABELS[:18]), bare_run("new", wrong=range(8))
    result = arena("compare", old, new)
    assert result.exit_code == 1
    assert "worse: -0.444" in result.output
    assert "only new   2: 18, 19" in result.output
    assert "better: +0.444" in arena("compare", new, old).output


@pytest.mark.parametrize(
    "change", [{"text": "another"}, {"labels": LABELS[::-1]}, {"first_id": 100}], ids=str
)
def test_runs_on_different_data_are_refused(arena, bare_run, tmp_path, change):
    runs = [bare_run("old"), bare_run("new", **change)]
    for command in (["compare"], ["ensemble", "--out", tmp_path / "out"]):
        result = arena(*command, *runs)
        assert result.exit_code == 2
        assert "are on different data" in result.output


def test_the_vote_its_tie_rule_and_its_blindness_to_labels(arena, bare_run, tmp_path):
    votes = [
        ("accept", "reject", "reject"),
        ("reject", "accept", "hm"),  # a tie, so the first run's answer
        ("", "hm", "accept"),
        ("hm", "hm", "hm"),
    ]
    for label in ("accept", "reject"):
        runs = [
            bare_run(f"{label}{n}", answers=dict(enumerate(answers)), labels=[label] * 4)
            for n, answers in enumerate(zip(*votes, strict=True))
        ]
        out = tmp_path / f"vote-{label}"
        assert arena("ensemble", *runs, "--out", out).exit_code == 0
        assert load_run(out)["prediction"].tolist() == ["reject", "reject", "accept", "hm"]
    assert report_in(out)["counts"] == {
        "passed": 2,
        "wrong": 1,
        "invalid": 1,
        "error": 0,
        "not_run": 0,
    }
    assert "already holds a run" in arena("ensemble", *runs, "--out", out).output


@pytest.mark.parametrize("split", ["train", "val"])
def test_a_generations_saved_score_is_its_vote(arena, bare_run, tmp_path, split):
    ending = "_eval" if split == "train" else f"_eval_{split}"
    runs = [bare_run(f"{n}{ending}", wrong=[0, 1, n]) for n in (2, 3, 4)]
    generation = tmp_path / "gen_3"
    assert arena("ensemble", *runs, "--out", generation / "vote").exit_code == 0
    (generation / "metadata.json").write_text('{"run_full_eval": true}')
    assert get_saved_score("paper_review", tmp_path, 3, split, type="ensemble") == 0.9
    assert "an earlier vote" in arena("ensemble", *runs, "--out", generation / "again").output


def test_proofs_cannot_be_ensembled(arena, tmp_path):
    (tmp_path / "predictions.csv").write_text("Problem ID,prediction\nP1,correct\n")
    result = arena("ensemble", tmp_path, tmp_path, "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert "imo_proof cannot be ensembled" in result.output


@pytest.mark.parametrize("command", [["report", "--dname"], ["compare", "."]])
def test_a_folder_that_is_no_run(arena, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    result = arena(*command, tmp_path)
    assert result.exit_code == 2
    assert "journal.jsonl" in result.output
