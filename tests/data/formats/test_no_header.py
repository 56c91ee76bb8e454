import io

import openpyxl
import pytest

from pytest_arena.core.errors import ArenaError, BadValue

HEADER = ["question", "answer"]
ROWS = [{"question": "Why, then?", "answer": "7"}, {"question": "How", "answer": "8"}]


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


FILES = {
    "t.csv": '"Why, then?",7\nHow,8\n',
    "semicolons.csv": "Why, then?;7\nHow;8\n",
    "trailing.csv": '"Why, then?",7,\n\nHow,8,\n',
    "t.tsv": "Why, then?\t7\nHow\t8\n",
    "t.json": '[["Why, then?", 7], ["How", 8]]',
    "t.jsonl": '["Why, then?", 7]\n["How", 8]\n',
    "t.yaml": '- ["Why, then?", 7]\n- [How, 8]\n',
    "t.xlsx": workbook(["Why, then?", 7], ["How", 8]),
}


@pytest.mark.parametrize("name", FILES)
def test_the_first_row_is_data(read, name):
    table = read(FILES[name], name, columns=["answer"], header=HEADER)
    assert (table.rows, table.notices) == (ROWS, [])
    assert table.place(0).endswith(" 1")


@pytest.mark.parametrize("name", FILES)
def test_without_names_the_key_is_suggested(read, name):
    with pytest.raises(ArenaError, match="`columns: "):
        read(FILES[name], name, columns=HEADER)


@pytest.mark.parametrize("name", ["t.tsv", "t.json", "t.xlsx"])
def test_too_many_names(read, name):
    with pytest.raises(BadValue, match="1 has 2 cells, but `columns` names 3") as error:
        read(FILES[name], name, header=[*HEADER, "more"])
    assert error.value.keys == ("columns",)


@pytest.mark.parametrize("header", [[], ["a", "A"], ["a", " "], "ab"])
def test_bad_names(read, header):
    with pytest.raises(BadValue, match="a different name for each column"):
        read("1,2", header=header)


def test_a_header_that_is_there_after_all_is_no_data(read):
    assert read("Question,Answer\n" + FILES["t.csv"], header=HEADER).rows == ROWS


def test_a_repeat_of_the_first_row_is_kept(read):
    assert len(read("a,1\na,1\n", header=HEADER).rows) == 2


def test_a_real_header_is_not_called_data(read):
    with pytest.raises(ArenaError, match="Correct the name"):
        read("prompt,gold answer\nWhy?,7\n", columns=HEADER)


def test_objects_need_no_names(read):
    [note] = read('{"a": 1}', "t.jsonl", header=HEADER).notices
    assert note.startswith("`columns` has no effect on t.jsonl")
