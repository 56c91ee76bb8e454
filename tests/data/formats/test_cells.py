import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_arena import evaluate
from pytest_arena.data.formats.cells import items_in, list_in, value_in
from pytest_arena.data.tables import read_table, table_from

PLAIN = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = st.recursive(PLAIN, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


@given(st.lists(VALUES, max_size=3))
def test_json_and_a_repr_give_the_value_back(value):
    assert list_in(repr(value)) == list_in(json.dumps(value)) == value


@pytest.mark.parametrize(
    "value",
    [
        ["NYC", 'it\'s "New"\nYork\\', "", None, float("nan"), pd.NA],
        ("NYC", "New York"),
        ("NYC",),
        {"NYC", "New York"},
        [np.str_("NYC"), np.int64(7), np.uint8(2), np.float32(0.1), np.True_],
        np.array(["NYC", "New York", "it's"] * 20),
        np.array(["NYC", None], dtype=object),
        np.array([1, -10, 200]),
        np.array([1.0, 2.5, 1e-7, np.nan]),
        np.array([True, False]),
        np.array([[1, 2], [3, 4]]),
        np.array([["a"], ["b", "c"]], dtype=object),
        [np.array(["a", "b"]), np.array([0.5, 1])],
        {"text": np.array(["Ann"], dtype=object), "start": np.array([3], dtype="int32")},
        {1: "a", None: {}},
    ],
    ids=lambda value: repr(sorted(value) if isinstance(value, set) else value)[:30],
)
def test_a_frame_and_its_own_csv_hold_the_same(tmp_path, value):
    frame = pd.DataFrame({"q": ["?"], "label": pd.Series([value], dtype=object)})
    frame.to_csv(tmp_path / "t.csv", index=False)
    [in_memory], [saved] = table_from(frame).rows, read_table(tmp_path / "t.csv").rows
    assert value_in(saved["label"]) == json.loads(in_memory["label"])


@pytest.mark.parametrize(
    "text",
    [
        *("(1, 2)", "{1, 2}", "[0, 1)", "[1:2]", "[1-2]", "[1,000]", "[007]", "[1, 2 3]"),
        *("[1] says so", "[1][2]", "[a, b]", "[sic]", "('aside')", "['it''s']", "{'a': 1, 'b'}"),
        *("['a', 'b'", "['a',, 'b']", "[len('a')]", "[0 1 ... 999]", "[" * 50_000),
    ],
    ids=lambda text: text[:20],
)
def test_other_text_is_one_item(text):
    assert (value_in(text), items_in(f" {text} ")) == (None, [text])


def test_items_keep_their_spelling_and_are_never_empty():
    cell = '[1.10, 1E5, " a ", "", null, true, ["é", 2]]'
    assert items_in(cell) == ["1.10", "1E5", "a", "true", '["é", 2]']
    assert items_in("[]") == items_in(" ") == []


def test_a_list_as_a_person_types_it():
    assert list_in("""[\n r'\\n', '''it's\na''', "b", .5,\n]""") == ["\\n", "it's\na", "b", 0.5]


@pytest.mark.parametrize("kind", [list, tuple, np.array])
@pytest.mark.parametrize(
    ("scorer", "right"),
    [
        ("exact", "New York"),
        ("contains", "In New York."),
        ("f1", "New York"),
        ({"type": "choice", "choices_column": "options"}, "C"),
    ],
)
def test_a_frame_and_its_own_csv_score_alike(project, kind, scorer, right):
    row = {"label": kind(["NYC", "New York"]), "options": kind(["NYC", "Rome", "New York"])}
    frame = pd.DataFrame([row | {"id": said, "said": said} for said in (right, "B")])
    frame.to_csv("t.csv", index=False)
    keys = {"id_column": "id", "answer_column": "said", "scorers": [scorer]}
    assert [evaluate(data, **keys).score for data in (frame, "t.csv")] == [0.5, 0.5]
