"""Every command that is given a table takes --encoding, and asks for it where it is needed."""

import json

import pytest

from pytest_arena import evaluate
from pytest_arena.data.tables import read_table


@pytest.fixture
def with_old_table(project, arena):
    """Save `old.csv` in Windows-1251, see the command refused, and run it with --encoding."""

    def run(lines, *words):
        (project.path / "old.csv").write_bytes("\n".join(lines).encode("cp1251"))
        refused = arena(*words)
        assert refused.exit_code == 2
        assert "old.csv, line 2: this is not valid UTF-8" in refused.stderr
        assert "There is no encoding 'rus'" in arena(*words, "--encoding", "rus").stderr
        done = arena(*words, "--encoding", "cp1251")
        assert done.exit_code == 0, done.output
        return done.stdout

    return run


def test_rank(with_old_table):
    votes = ["model_a,model_b,winner", "Яндекс,other,model_a", "Яндекс,other,tie"]
    found = json.loads(with_old_table(votes, "rank", "--battles", "old.csv", "--json"))
    assert [row["name"] for row in found["leaderboard"]] == ["Яндекс", "other"]


def test_audit(project, with_old_table):
    project.write("s.arena.yaml", "dataset: old.csv\nid_column: id\nscorers: exact")
    rows = ["id,q,label", "один,why,x", "два,why,y"]
    assert "один" in with_old_table(rows, "audit", "s.arena.yaml")


def test_calibrate(with_old_table):
    rows = [{"id": "один", "said": "x", "label": "x"}, {"id": "два", "said": "x", "label": "y"}]
    run = evaluate(rows, id_column="id", answer_column="said", scorers="exact")
    words = ["calibrate", run.folder, "--scorer", "exact", "--labels", "old.csv", "--json"]
    found = json.loads(with_old_table(["id,human", "один,no", "два,no"], *words))
    assert [each["id"] for each in found["disagreements"]] == ["один"]


def test_curate(with_old_table):
    papers = [f"{n},статья {n},{('accept', 'reject')[n % 2]}" for n in range(300)]
    lines = ["question_id,paper_text,outcome", *papers]
    with_old_table(lines, "curate", "paper_review", "--source", "old.csv")
    assert read_table("data/paper_review/dataset.csv").rows[0]["paper_text"] == "статья 0"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("rank one two", "--encoding is for --battles"),
        ("curate polyglot --source nowhere", "polyglot reads no table"),
    ],
)
def test_it_is_refused_where_it_could_have_no_effect(project, arena, words, said):
    assert said in arena(*words.split(), "--encoding", "cp1251").stderr


def test_bare_predictions_that_are_not_utf_8_are_named(project, arena):
    rows = "question_id,outcome,prediction\né,accept,accept"
    (project.path / "predictions.csv").write_bytes(rows.encode("cp1252"))
    assert "predictions.csv, line 2: this is not valid" in arena("compare", ".", ".").stderr
