"""What holds for every format, and how a source is told from a mistyped one."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_arena.core.errors import ArenaError
from pytest_arena.data.formats import table as limits
from pytest_arena.data.tables import is_hub_id, read_table


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "pytest_arena.data.formats.hub", None)  # must not be reached


def test_a_clean_csv_imports_nothing_heavy_and_leaves_the_csv_module_alone():
    Path("t.csv").write_text("id,text\n1," + "x" * 200_000)
    script = (
        "import csv, sys; from pytest_arena.data import tables, csv_writer, messages\n"
        "assert len(tables.read_table('t.csv').rows[0]['text']) == 200_000\n"
        "assert csv.field_size_limit() == 131072\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "numpy", "pyarrow", "openpyxl", "datasets"} & set(loaded)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.CSV", b"id,text\n1,a\n"),
        ("t.txt", b"id\ttext\n1\ta\n"),
        ("t", b'{"id": 1, "text": "a"}\n'),
        ("t.csv", b'[{"id": 1, "text": "a"}]'),
        ("t.csv.gz", gzip.compress(b"id,text\n1,a\n")),
        ("t.jsonl.gz", gzip.compress(b'{"id": 1, "text": "a"}\n')),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_content_shows_the_format(name, content):
    Path(name).write_bytes(content)
    table = read_table(name, columns=["id"])
    assert (table.name, table.rows) == (name, [{"id": "1", "text": "a"}])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old .xls workbook"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"%PDF-1.7", "in another format"),
        (gzip.compress(b"id,text\n1,a\n" * 99)[:-12], "cut off or damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_named(content, cause):
    Path("t.csv").write_bytes(content)
    with pytest.raises(ArenaError, match=f"t.csv .*{cause}"):
        read_table("t.csv")


@pytest.mark.parametrize(
    ("limit", "value", "what"),
    [
        ("MAX_ROWS", 2, "line 4: the limit of 2 rows"),
        ("MAX_CELLS", 3, "line 3: the limit of 3 cells"),
        ("MAX_CELL", 4, "line 3: the limit of 4 characters in a cell"),
        ("MAX_TEXT", 9, "line 4: the limit of 9 characters in a table"),
    ],
)
def test_limits(monkeypatch, limit, value, what):
    Path("t.csv").write_text("id,text\n1,a\n2,12345\n3,c\n")
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(ArenaError, match=what):
        read_table("t.csv")


@pytest.mark.parametrize(
    ("name", "start", "filler"),
    [
        *(("t.csv", "id,text\n1,a\n", filler) for filler in ("\n", "\r", " ,\r\n", "id,text\n")),
        *(("t.jsonl", '{"id": 1}\n\n', filler) for filler in ("\n", "\ufeff \n")),
    ],
)
@pytest.mark.parametrize(
    ("limit", "what"), [("MAX_SKIPPED", "blank lines"), ("MAX_TEXT", "characters in a table")]
)
def test_skipped_lines_count_towards_the_limits(monkeypatch, name, start, filler, limit, what):
    monkeypatch.setattr(limits, limit, 100)
    Path(name).write_bytes((start + filler * 9).encode())
    assert len(read_table(name).rows) == 1
    Path(name).write_bytes(gzip.compress((start + filler * 9000).encode()))
    with pytest.raises(ArenaError, match=rf"line \d\d\d?: the limit of 100 {what}"):
        read_table(name)


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_too_many_columns(name):
    names = [f"c{n}" for n in range(limits.MAX_COLUMNS + 1)]
    Path(name).write_text(",".join(names) if name == "t.csv" else json.dumps(dict.fromkeys(names)))
    with pytest.raises(ArenaError, match="10,000 columns"):
        read_table(name)


def test_an_option_that_cannot_take_effect_is_noted():
    Path("t.csv").write_text("id\n1\n")
    notes = read_table("t.csv", sheet="May", encoding="ascii").notices
    assert notes == ["`sheet` has no effect on t.csv, which is delimited text."]


def test_any_bytes_give_a_table_or_a_message():
    pieces = [*(bytes([byte]) for byte in b'a1,;\t"\n\r \0{}[]:#\xe9\xff'), b"id", b'"id"', b"sep="]

    @given(st.lists(st.sampled_from(pieces)), st.sampled_from(["t.csv", "t.tsv", "t.json"]))
    def check(parts, name):
        Path(name).write_bytes(b"".join(parts))
        try:
            table = read_table(name)
        except ArenaError as error:
            assert str(error).startswith(name)  # noqa: PT017
            assert error.__cause__ is None, "a fault of the reader's own"  # noqa: PT017
        else:
            assert all(list(row) == table.columns for row in table.rows)

    check()


@pytest.mark.parametrize(
    "source",
    ["tickets", "mine/tickets.cvs", "other/tickets.csv", "mine/tickts", "mien/tickts", "zzz/saved",
     "data/tickets", "./a/b", "a/b/c", "~nobody/x", "", "x" * 5000, "a\0b", Path("owner/name")],
    ids=lambda source: repr(source)[:30],
)  # fmt: skip
def test_a_mistyped_path_never_reaches_the_hub(source):
    Path("mine/saved").mkdir(parents=True)
    with pytest.raises(ArenaError, match="There is no file or folder"):
        read_table(source)


def test_a_missing_file_names_its_nearest_neighbour():
    Path("mine").mkdir()
    Path("mine/tickets.csv").touch()
    with pytest.raises(ArenaError, match=r"Did you mean mine/tickets.csv\?.*hf:mine/tickets"):
        read_table("mine/tickets")


def test_an_address_is_not_fetched():
    with pytest.raises(ArenaError, match="Download the file"):
        read_table("http://127.0.0.1/t.csv")


@pytest.mark.parametrize(
    "source", ["lmarena-ai/search-arena-v1-7k", "a/b-v1.5", "a/b:main", "hf:data/tickets.en"]
)
def test_hub_ids(source):
    assert is_hub_id(source)


def test_the_reference_papers_are_read_whole(reference_data):
    table = read_table(reference_data / "paper_review/dataset_filtered_100_train.csv")
    papers = [row["paper_text"] for row in table.rows]
    assert (len(papers), max(map(len, papers))) == (100, 160_727)
    assert sum("\0" in paper for paper in papers) == 47
