"""Whole runs over published outputs, against what their publishers' own scorers gave."""

import re

import pytest

from pytest_arena import evaluate
from tests.scorers.scoring import rows_of


@pytest.fixture
def scored(reference_data, tmp_path):
    """The run on a file as it is, and each of the file's rows with its result."""

    def run(name, scorer, **columns):
        path = reference_data / name
        done = evaluate(path, scorers={"it": scorer}, output_dir=tmp_path, **columns)
        results = {result.id: result for result in done.frame().itertuples()}
        return done, [(row, results[row["id"]]) for row in rows_of(path)]

    return run


@pytest.mark.slow
def test_number_gives_openais_verdicts_on_gsm8k(scored):
    run, rows = scored(
        "gsm8k/solutions.jsonl.gz",
        "number",
        label_column="target",
        answer_column="output",
        slices=["model"],
    )
    agreed = sum((result.outcome == "passed") == row["is_correct"] for row, result in rows)
    print(f"agreed on {agreed} of {len(rows)}")
    assert agreed >= 5274
    by_model = [part["score"] * 1319 for part in run.report["slices"]["model"].values()]
    assert sorted(by_model) == pytest.approx([286, 458, 515, 742], abs=2)


@pytest.mark.parametrize(
    "system",
    [
        pytest.param("bert_ensemble", marks=pytest.mark.slow),
        *(  # the scorer alone is tested on all five
            pytest.param(system, marks=pytest.mark.manual)
            for system in ("logistic_regression", "match_lstm", "rnet_ensemble", "slqa_ensemble")
        ),
    ],
)
def test_f1_gives_the_official_values_on_squad(scored, system):
    run, rows = scored(
        "squad/dev.jsonl.gz", "f1", label_column="answers", answer_column=f"predictions.{system}"
    )
    official = [row["f1"][system] for row, _ in rows]
    assert [result.score for _, result in rows] == pytest.approx(official, abs=1e-8)
    assert run.score == pytest.approx(sum(official) / 10_570)


@pytest.mark.manual  # the scorer alone is tested on the same replies
def test_choice_gives_the_authors_verdicts_on_mmlu_pro(scored):
    _, rows = scored(
        "mmlu_pro/outputs.jsonl.gz",
        {"type": "choice", "choices_column": "options"},
        label_column="answer",
        answer_column="output",
    )
    agreed = [
        (result.outcome == "passed") == (row["strict_pred"] == row["answer"])
        for row, result in rows
        if len(set(re.findall(r"answer is \(?([A-J])", row["output"]))) == 1
    ]
    unread = [result.outcome != "invalid" for row, result in rows if not row["strict_pred"]]
    print(f"agreed on {sum(agreed)} of {len(agreed)}; read {sum(unread)} of {len(unread)} besides")
    assert sum(agreed) / len(agreed) >= 0.995
    assert sum(unread) >= 30
