import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_arena.core.errors import ArenaError
from pytest_arena.data.formats import json_rows

RECORDS = [{"id": 1, "text": "a"}, {"id": 2, "text": "b"}]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
SHAPES = {
    "lines": LINES,
    "lines with blanks": "\r\n" + LINES.replace("\n", "\r\n \r\n"),
    "list": json.dumps(RECORDS, indent=2),
    "trailing comma": json.dumps(RECORDS)[:-1] + ",]",
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "under a key": json.dumps({"version": 1, "tags": ["x"], "data": RECORDS}),
    "columns": '{"id": [1, 2], "text": ["a", "b"]}',
    "pandas": '{"id": {"0": 1, "1": 2}, "text": {"0": "a", "1": "b"}}',
    "keys in any case": '{"ID": 1, "text": "a"}\n{"id ": 2, "Text": "b"}',
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(read, shape):
    table = read(SHAPES[shape], "t.json", columns=["id", "text"])
    assert table.rows == [{"id": "1", "text": "a"}, {"id": "2", "text": "b"}]


@pytest.mark.parametrize("shape", ["lines with blanks", "list", "indented objects"])
def test_shapes_under_the_other_suffix(read, shape):
    assert len(read(SHAPES[shape], "t.jsonl", columns=["id", "text"]).rows) == 2


def test_values_keep_their_spelling(read):
    line = '{"a": 7.0, "b": 1E5, "c": null, "d": "null", "e": true, "f": NaN, "g": [1.50, "é"]}'
    [row] = read(line, "t.jsonl").rows
    assert list(row.values()) == ["7.0", "1E5", "", "null", "true", "NaN", '[1.50, "é"]']
    assert {type(cell) for cell in row.values()} == {str}


def test_a_missing_key_is_an_empty_cell(read):
    assert read('{"a": 1}\n{"b": 2}', "t.jsonl").rows == [{"a": "1", "b": ""}, {"a": "", "b": "2"}]


def test_one_row_that_holds_a_message_list_is_one_row(read):
    text = '{"id": 1, "messages": [{"role": "user"}, {"role": "assistant"}]}'
    assert len(read(text, "t.json", columns=["id", "messages"]).rows) == 1


def test_places(read):
    assert read(SHAPES["lines with blanks"], "t.jsonl").place(1) == "t.jsonl, line 4"
    assert read(SHAPES["list"], "t.json").place(1) == "t.json, line 6"
    assert read(SHAPES["under a key"], "t.json").place(1) == "t.json, record 2"


def test_splits_within_one_document(read):
    text = json.dumps({"train": RECORDS, "validation": RECORDS[1:]})
    assert read(text, "t.json", split="val").rows == [{"id": "2", "text": "b"}]
    with pytest.raises(ArenaError, match="has the splits train, validation"):
        read(text, "t.json")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.jsonl", LINES + '{"id": 3, "te', "line 3: .* cut off. The columns are id, text"),
        ("t.json", SHAPES["list"][:-2], "line 9: not JSON"),
        ("t.json", SHAPES["list"] + "[]", "more after the list"),
        ("t.json", "```json\n[]\n```", "line 1: not JSON.*```json"),
        ("t.jsonl", LINES + "[3]", "line 3: this row is not an object"),
        ("t.jsonl", '{"id": 1, "id": 2}', "line 1: the key 'id' appears twice"),
        ("t.jsonl", '{"key": 1}', "line 1: there is no column 'id'. The columns are key"),
        ("t.json", '{"data": [{"key": 1}]}', "there is no column 'id'. The columns are key"),
        ("t.json", '{"q1": {"n": 1}}', "one object, with the keys q1"),
        ("t.json", '{"id": [1, 2], "text": ["a"]}', "lists of different lengths"),
        ("t.jsonl", '{"id": ' + "[" * 101 + "]" * 101 + "}", "line 1: .*100 levels"),
        ("t.json", '[{"id": ' + "[" * 100_000, "line 1: .*100 levels"),
        ("t.json", " \n", "is empty"),
    ],
    ids=lambda value: value[:20],
)
def test_faults(read, name, text, message):
    with pytest.raises(ArenaError, match=f"^{name}.*{message}"):
        read(text, name, columns=["id"])


@pytest.mark.parametrize(("limit", "name"), [("MAX_DOCUMENT", "t.json"), ("MAX_ROW", "t.jsonl")])
def test_size_limits(read, monkeypatch, limit, name):
    monkeypatch.setattr(json_rows, limit, 10)
    with pytest.raises(ArenaError, match="the limit of 10 characters"):
        read(LINES, name)


def test_any_nested_value_survives_as_json_text(read):
    text = st.text('a"\\\n\0é\u2028')
    leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | text
    values = st.recursive(leaves, lambda v: st.lists(v) | st.dictionaries(text, v), max_leaves=5)

    @given(values)
    def check(value):
        [row] = read(json.dumps({"cell": [value]}), "t.jsonl").rows
        assert json.loads(row["cell"]) == [value]

    check()
