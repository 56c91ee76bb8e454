"""Reading one file, in the format that its first bytes and its name show."""

import re
from pathlib import Path
from typing import TextIO

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.text import one_line
from pytest_arena.data.formats.card import Card, read_as_pandas
from pytest_arena.data.formats.classes import name_classes
from pytest_arena.data.formats.decoding import open_bytes, read_decoded
from pytest_arena.data.formats.delimited import read_delimited
from pytest_arena.data.formats.options import Request
from pytest_arena.data.formats.table import Table

_SAVE = "Save the table as CSV, TSV, JSON, JSONL, YAML, Parquet or xlsx."
_NO_TABLES: dict[bytes | tuple[bytes, ...], str] = {
    b"\xd0\xcf\x11\xe0": "is an old .xls workbook, or has a password. Save it as xlsx or CSV.",
    b"version https://git-lfs": "is only a Git LFS pointer. Get the data with `git lfs pull`.",
    (b"<!doctype html", b"<html"): "is a web page, not a table. Download the raw file.",
    (b"<?xml", b"%pdf-", b"{\\rtf", b"sqlite format 3\0"): f"is in another format. {_SAVE}",
    (b"arrow1\0", b"\xff\xff\xff\xff"): "is an Arrow file. Name the folder that it is in.",
}
_PARQUET_START = re.compile(rb"PAR1[^\t\r\n -~]")  # and not a CSV file whose first column is PAR1
_ZIP_START = b"PK\x03\x04"
_JSON_START = re.compile(r'\ufeff?\s*(\[\s*)?\{\s*"')


def read_file(path: Path, request: Request, card: Card | None = None) -> Table:
    """A file that is a part of a dataset comes with that dataset's `card`."""
    name = request.name
    try:
        with open_bytes(path) as file:
            start = file.read(64)
        if _PARQUET_START.match(start):
            from pytest_arena.data.formats.arrow import read_parquet

            table = read_parquet(path, request, card or Card())
            return request.with_notices(table, "a Parquet file")
        if start.startswith(_ZIP_START):
            from pytest_arena.data.formats.workbook import read_workbook

            table = read_workbook(path, request)
            return request.with_notices(table, "a workbook", "sheet", "columns")
        for marks, problem in _NO_TABLES.items():
            if start.lstrip().lower().startswith(marks):
                raise ArenaError(f"{name} {problem}")
        encoding = request.encoding or (card.settings.get("encoding") if card else None)
        return read_decoded(path, name, encoding, lambda file: _read_text(file, request, card))
    except (ArenaError, MemoryError):
        raise
    except PermissionError:
        raise ArenaError(
            f"{name} may not be read. Check its permissions, and close it in other programs."
        ) from None
    except Exception as error:  # zip, XML, gzip and Parquet each have their own
        raise ArenaError(
            f"{name} cannot be read: {one_line(str(error), 200)} ({type(error).__name__}). "
            "It may be cut off or damaged: save or copy it again."
        ) from error


def _read_text(file: TextIO, request: Request, card: Card | None) -> Table:
    name = request.name
    suffix = name.lower().removesuffix(".gz").rpartition(".")[2]
    if suffix == "py":
        raise ArenaError(f"{name} is code. Name its function that yields the rows: {name}:NAME.")
    if suffix in ("yaml", "yml"):
        from pytest_arena.data.formats.yaml_rows import read_yaml

        return read_yaml(file, request)
    looks_like_json = _JSON_START.match(file.read(1000))
    file.seek(0)
    if looks_like_json or suffix in ("json", "jsonl", "ndjson"):
        from pytest_arena.data.formats.json_rows import read_json

        return read_json(file, request, card, by_line=suffix != "json")
    usual = "\t" if suffix in ("tsv", "tab") else ","
    if card and card.has_layout(usual):
        table = read_as_pandas(file, request, card)
    else:
        table = read_delimited(file, request, usual)
    if card:
        name_classes(table, card.classes, names_first=card.names_first)
    return request.with_notices(table, "delimited text", "encoding", "columns")
