"""A DataFrame and the CSV file that pandas writes of it give the same scores."""

import pandas as pd
import pytest

from pytest_arena import evaluate


@pytest.mark.parametrize(
    ("label", "scorer", "answer"),
    [
        ({"paid": True, "note": None}, "json", {"paid": True, "note": None}),
        ({"cat": 0, "dog": 1}, {"type": "choice", "choices_column": "keys(label)"}, "B"),
    ],
)
def test_an_object_as_the_label(project, label, scorer, answer):
    frame = pd.DataFrame([{"q": "Which?", "label": label}])
    frame.to_csv("frame.csv", index=False)
    keys = {"agent": lambda inputs: answer, "scorers": {"s": scorer}}
    assert [evaluate(data, **keys).score for data in (frame, "frame.csv")] == [1, 1]
