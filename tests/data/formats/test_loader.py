import sys
from pathlib import Path

import pytest

from pytest_arena.core.errors import ArenaError
from pytest_arena.data.tables import is_loader, read_table

CODE = """\
def rows():
    yield {"ID": 1, "meta": {"language": "de"}}
def late():
    yield {"id": 1}
    raise KeyError("gone")
def early():
    raise SystemExit(3)
def nothing():
    pass
constant = 1
"""


@pytest.fixture(autouse=True)
def _loader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    Path("own_loader.py").write_text(CODE)
    yield
    sys.modules.pop("own_loader", None)


@pytest.mark.parametrize("source", ["own_loader.py:rows", "own_loader:rows"])
def test_a_function_yields_the_rows(source):
    table = read_table(source, columns=["id", "meta.language"], encoding="utf-8")
    assert [(row["id"], row["meta.language"]) for row in table.rows] == [("1", "de")]
    assert table.notices == [f"`encoding` has no effect on {source}, which is a function."]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (":late", r"KeyError: 'gone' \(own_loader.py, line 5\)"),
        (":early", r"SystemExit: 3 \(own_loader.py, line 7\)"),
        (":nothing", "is of type NoneType, not a table"),
        (":constant", "is not a function"),
        (":row", "Did you mean 'rows'"),
        ("", "own_loader.py:NAME"),
    ],
)
def test_faults(function, message):
    with pytest.raises(ArenaError, match=message):
        read_table(f"own_loader.py{function}")


def test_a_loader_is_told_from_other_sources():
    assert all(map(is_loader, ["a/b.py:rows", r"C:\a.py:rows", "package.module:rows"]))
    assert not any(map(is_loader, ["owner/name:main", "hf:squad", "a.py", "a.csv", r"C:\a.csv"]))
