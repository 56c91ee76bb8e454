import json

import pytest

from pytest_arena.core.errors import ArenaError, BadValue
from pytest_arena.data.tables import MissingColumns, table_from

QUESTIONS = [
    {"id": 1, "question": "Who?", "answers": [{"text": "Ann"}, {"text": "Bo"}]},
    {"id": 2, "question": "When?", "answers": []},
]
TOPIC = {"id": "t", "tags": ["x"], "paragraphs": [{"context": "c", "qas": QUESTIONS}, {"qas": []}]}
NESTED = json.dumps({"version": 1.1, "data": [TOPIC]})


@pytest.mark.parametrize("rows", ["data.paragraphs.qas", "data[*].paragraphs[].qas"])
def test_rows_inherit_their_parents_other_fields(read, rows):
    table = read(NESTED, "t.json", rows=rows, columns=["answers[*].text"])
    assert table.rows[1] == {
        "version": "1.1",
        "id": "2",
        "tags": '["x"]',
        "context": "c",
        "question": "When?",
        "answers": "[]",
        "answers[*].text": "[]",
    }
    assert table.rows[0]["answers[*].text"] == '["Ann", "Bo"]'
    assert table.derived == {"answers[*].text": {"answers"}}
    assert table.place(1) == "t.json, record 2"


def test_rows_within_each_line(read):
    table = read(f"{json.dumps(TOPIC)}\n" * 2, "t.jsonl", rows="paragraphs.qas")
    assert [table.place(n)[-6:] for n in range(4)] == ["line 1", "line 1", "line 2", "line 2"]


def test_another_split_is_not_inherited(read):
    text = json.dumps({"train": [{"a": 1}], "test": [{"a": 2}], "sources": [{"url": "u"}]})
    assert read(text, "t.json", rows="test").rows == [{"sources": '[{"url": "u"}]', "a": "2"}]


@pytest.mark.parametrize("column", ["Train", "train[*].a"])
def test_a_list_like_the_rows_is_inherited_where_it_is_asked_for(read, column):
    text = json.dumps({"train": [{"a": 1}], "dev": [{"a": 3}], "test": [{"a": 2}]})
    [row] = read(text, "t.json", rows="test", columns=[column]).rows
    assert "1" in row[column]
    assert "dev" not in row


@pytest.mark.parametrize(
    "options", [{"columns": ["key", "label"]}, {"optional": ["label"]}, {"rows": "*"}]
)
def test_rows_that_each_have_a_key(read, options):
    text = json.dumps({"17": {"q": "Is it?", "label": "yes"}, "4": {"q": "Why?", "key": "own"}})
    assert read(text, "t.json", **options).rows == [
        {"key": "17", "q": "Is it?", "label": "yes"},
        {"key": "own", "q": "Why?", "label": ""},
    ]


def test_a_star_stands_for_every_key(read):
    passages = {name: {"passage": name.upper(), "pairs": [{"q": 1}, {"q": 2}]} for name in "ab"}
    rows = read(json.dumps(passages), "t.json", rows="*.pairs").rows
    assert ["".join(row.values()) for row in rows] == ["aA1", "aA2", "bB1", "bB2"]
    rows = read(json.dumps({"easy": [{"q": 1}], "hard": [{"q": 2}]}), "t.json", rows="*").rows
    assert rows == [{"key": "easy", "q": "1"}, {"key": "hard", "q": "2"}]


def test_a_label_for_a_question_that_has_no_answer(read):
    path = "answers[*].text || 'unanswerable'"
    rows = read(NESTED, "t.json", rows="data.paragraphs.qas", columns=[path]).rows
    assert [row[path] for row in rows] == ['["Ann", "Bo"]', "unanswerable"]


def test_a_row_among_lists_that_is_no_list(read):
    with pytest.raises(ArenaError, match=r"record 2: this row, 'Two\? - 2', is not a list of"):
        read("pairs:\n- - One?\n  - 1\n- Two?\n  - 2\n", "t.yml", header=["q", "a"])


@pytest.mark.parametrize("rows", [None, "data", "data.paragraph.qas"])
def test_the_way_to_the_rows_is_suggested(read, rows):
    with pytest.raises(ArenaError, match=r"try `rows: data\.paragraphs\.qas`"):
        read(NESTED, "t.json", rows=rows, columns=["context", "question", "answers[0].text"])


@pytest.mark.parametrize("rows", ["nothing", "", "version", "data.tags"])
def test_a_way_that_leads_to_no_rows(read, rows):
    with pytest.raises(BadValue) as error:
        read(NESTED, "t.json", rows=rows)
    assert error.value.keys == ("rows",)


def test_rows_mean_nothing_to_a_csv_file(read):
    assert read("a\n1", rows="data").notices[0].startswith("`rows` has no effect")


ROW = {"Meta": {"language": "de", "by": [{"n": 2, "who": "x"}, {"n": 0.5, "who": "y"}]}, "n": "7"}


@pytest.mark.parametrize(
    ("path", "text", "roots"),
    [
        ("meta.language", "de", {"Meta"}),
        ("Meta.by[?n > `1`].who | [0]", "x", {"Meta"}),
        ("min_by(Meta.by, &n).who", "y", {"Meta"}),
        ("length(Meta.by)", "2", {"Meta"}),
        ("absent.x || Meta.by[:1].n", "[2]", {"Meta"}),
        ("Meta.language && [n, Meta.language]", '["7", "de"]', {"Meta", "n"}),
    ],
)
def test_paths(path, text, roots):
    table = table_from([ROW, {"n": "8"}], columns=[path])
    assert [row[path] for row in table.rows] == [text, ""]
    assert table.derived == {path: roots}


def test_paths_into_the_cells_of_a_csv_file(read):
    content = 'Title\nid,m\n1,"{""x"": [1.50]}"\n2,{\'x\': [\'a\']}\n3,{oops\n'
    table = read(content, columns=["id", "m.x[0]"], optional=["m.y"])
    assert [row["m.x[0]"] for row in table.rows] == ["1.50", "a", ""]
    assert table.columns == ["id", "m", "m.x[0]"]


def test_a_column_of_that_very_name_wins():
    table = table_from([{"a": {"b": 1}, "a.b": 2}], columns=["a.b"])
    assert (table.rows[0]["a.b"], table.derived) == ("2", {})


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("Meta.lang", "matches nothing"),
        ("Meta.by[*].whom", "matches nothing"),
        ("other.language", "matches nothing"),
        ("Meta.by[*", "Nor is it a valid JMESPath"),
    ],
)
def test_a_path_that_finds_nothing_is_a_missing_column(path, why):
    with pytest.raises(MissingColumns, match=f"there is no column .* Meta, n.*{why}") as error:
        table_from([ROW], columns=[path])
    assert error.value.names == [path]


def test_a_path_that_fails_names_the_row():
    with pytest.raises(ArenaError, match=r"row 1: the path 'sum\(n\)' fails"):
        table_from([ROW], columns=["sum(n)"])
