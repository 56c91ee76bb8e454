import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_arena.data.formats.csv_rows import Untidy, csv_rows, tidy_rows
from pytest_arena.data.tables import read_table

PIECES = ['"', '""', ",", ";", "\n", "\r\n", "\r", " ", "a", "é", "\0", '"a,\nb"', '"",']
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


def outcome(rows):
    """The rows up to a fault, and the fault."""
    found = []
    try:
        for row in rows:
            found.append(row)
    except csv.Error as error:
        found.append(str(error))
    return found


@settings(max_examples=1_000, derandomize=True, deadline=None)
@given(TEXTS, st.sampled_from(",;"), st.booleans())
def test_any_text_is_split_as_the_csv_module_splits_it(text, delimiter, strict):
    dialect, lines = {"delimiter": delimiter, "strict": strict}, []
    ours = csv_rows(io.StringIO(text, newline=""), lines, **dialect)
    theirs = csv.reader(io.StringIO(text, newline=""), **dialect)

    def with_line_numbers():
        number = 0
        for cells in ours:
            number += len(lines)
            yield cells, number

    assert outcome(with_line_numbers()) == outcome((cells, theirs.line_num) for cells in theirs)


@settings(max_examples=1_000, derandomize=True, deadline=None)
@given(TEXTS, st.sampled_from(",;"))
def test_any_text_is_split_as_the_csv_module_splits_it_or_is_left_to_that(text, delimiter):
    theirs = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    lines, seen = [], ""
    try:
        for cells in tidy_rows(io.StringIO(text, newline="\n"), lines, delimiter):
            assert cells == next(theirs)
            seen += "".join(lines)
    except Untidy:
        assert '"' in text or "\r" in text
    else:
        assert (seen, list(theirs)) == (text, [])


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.lists(TEXTS, min_size=2, max_size=3), max_size=3))
def test_what_the_csv_module_writes_is_tidy(rows):
    csv.writer(file := io.StringIO(newline="\n")).writerows(rows)
    file.seek(0)
    assert list(tidy_rows(file, [], ",")) == rows


@pytest.mark.parametrize(
    ("last", "cells"),
    [
        ('z,5" nail\n', ['5" nail']),
        ("y,old\rz,Mac\r", ["old", "Mac"]),
        ("z,twice\r\r\n", ["twice"]),
    ],
)
def test_a_table_that_turns_untidy_at_its_end_is_read_whole_and_once(tmp_path, last, cells):
    path = tmp_path / "late.csv"
    path.write_bytes(("id,text\n" + f"x,{'word ' * 100}\n" * 1_000 + last).encode())
    assert [row["text"] for row in read_table(path).rows] == ["word " * 100] * 1_000 + cells
