import csv
import json
from math import log, sqrt

import pytest

from pytest_arena.analysis.ranking import votes

HEADER = "model_a,model_b,winner"
THREE_TO_ONE = ["new,old,model_a", "old,new,model_b", "new,old,tie", "old,new,tie (bothbad)"]


@pytest.fixture
def rank(arena, tmp_path):
    def run(lines, *flags, header=HEADER):
        (path := tmp_path / "votes.csv").write_text("\n".join([header, *lines]), encoding="utf-8")
        return arena("rank", "--battles", path, *flags)

    return run


def by_name(result, key="strength"):
    return {row["name"]: row[key] for row in json.loads(result.stdout)["leaderboard"]}


@pytest.mark.parametrize(
    ("flags", "key"),
    [([], "strength"), (["--length-control", "--cluster=prompt"], "strength_with_length_control")],
)
def test_real_votes_give_the_reference_strengths(arena, reference_data, flags, key):
    folder = reference_data / "llmfao"
    found = by_name(arena("rank", "--battles", folder / "votes.csv.gz", "--json", *flags))
    assert found == pytest.approx(
        json.loads((folder / "reference.json").read_text())[key], abs=1e-5
    )
    assert list(found.values()) == sorted(found.values(), reverse=True)


def test_a_tie_is_half_a_win_and_the_interval_is_the_ratings(rank):
    best, _ = json.loads(rank(THREE_TO_ONE * 10, "--json").stdout)["leaderboard"]
    rating, reach = 1000 + 200 * log(3, 10), 1.959964 * 200 / log(10) / sqrt(40 * 0.75 * 0.25)
    assert best == {
        "name": "new",
        "strength": pytest.approx(log(3) / 2),
        "rating": pytest.approx(rating),
        "confidence_interval": pytest.approx([rating - reach, rating + reach]),
        "rank": [1, 1],
        "votes": 40,
    }


def test_it_names_a_best_model_only_when_the_votes_show_one(rank):
    assert "new. No other model can be first." in rank(THREE_TO_ONE * 10).stdout
    assert "Any of these may be first: new, old." in rank(THREE_TO_ONE).stdout


def test_votes_as_people_type_them(rank):
    typed = [" new ,old,Model_A", "old,new,new", "new,old, TIE", "old,new,both_bad"]
    result = rank(
        [*typed, "new,old,", "new,new,model_a"], "--json", header="Model_A, Model_B ,WINNER"
    )
    assert result.stdout == rank(THREE_TO_ONE, "--json").stdout
    assert "Left out 1 row with no winner" in result.stderr
    assert "Left out 1 row in which a model met itself" in result.stderr


def test_names_that_look_alike_are_pointed_out(rank):
    assert "different models: new, New" in rank([*THREE_TO_ONE, "New,old,tie"]).stderr


def test_a_vote_with_no_cluster_stands_alone(rank):
    lines = [f"{line},{cluster}" for line in THREE_TO_ONE for cluster in ("x", "y", "")]
    result = rank(lines, "--cluster", "topic", header=f"{HEADER},topic")
    assert "in 6 clusters" in result.stdout
    assert "So few clusters" in result.stdout
    assert "topic is empty in 4 votes" in result.stderr


def test_lengths_come_from_what_the_assistants_said(arena, rank, tmp_path):
    def talk(length):
        turns = [("user", "why? " * (50 - length)), ("assistant", "a" * length)]
        return [{"role": role, "content": text} for role, text in turns]

    rows = [(*line.split(","), 3 + n * n % 11, 5) for n, line in enumerate(THREE_TO_ONE * 4)]
    with (path := tmp_path / "talks.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*HEADER.split(","), "messages_a", "messages_b"])
        writer.writerows((*row[:3], talk(row[3]), json.dumps(talk(row[4]))) for row in rows)
    flags = "--length-control", "--json"
    counted = rank(
        [",".join(map(str, r)) for r in rows], *flags, header=f"{HEADER},length_a,length_b"
    )
    assert by_name(arena("rank", "--battles", path, *flags)) == by_name(counted)
    assert by_name(counted) != by_name(arena("rank", "--battles", path, "--json"))


@pytest.mark.parametrize(
    ("lines", "flags", "message"),
    [
        ([], [], "has no votes"),
        (["a,b,tie,1,1", "a,b,left,1,1"], [], "line 3: the winner is 'left'"),
        (["a,,tie,1,1"], [], "line 2: model_b is empty"),
        (["a,b,tie,1,nan"], ["--length-control"], "line 2: length_b is 'nan'"),
        (["a,b,tie,1.250,9.0"], ["--length-control"], "line 2: length_a is '1.250'"),
        (["a,b,tie,1,1"], ["--cluster", "topic"], "topic"),
        (["a,b,model_a,1,1"], [], "a never lost"),
        (["a,b,tie,1,1", "c,d,tie,1,1"], [], "never met"),
        (["a,b,tie,1,1", "c,d,tie,1,1", "e,a,tie,1,1"], [], "5 models, and the limit is 4"),
    ],
)
def test_bad_votes_are_refused(rank, monkeypatch, lines, flags, message):
    monkeypatch.setattr(votes, "MAX_MODELS", 4)
    result = rank(lines, "--json", *flags, header=f"{HEADER},length_a,length_b")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_length_control_needs_lengths(rank):
    assert (
        "needs the columns length_a and length_b" in rank(THREE_TO_ONE, "--length-control").stderr
    )


def test_clusters_that_look_alike_are_pointed_out(rank):
    lines = [f"{vote},{cell}" for vote in THREE_TO_ONE for cell in ("Q1", "q1", "q2")]
    said = rank(lines, "--cluster=prompt", header=f"{HEADER},prompt").output
    assert "different clusters: Q1, q1." in said
