"""JSON and JSON Lines, told apart by what the file holds."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, TextIO

from pytest_arena.data.formats.headers import ExpectedColumns
from pytest_arena.data.formats.json_text import JsonReader, Parsed, numbered_lines
from pytest_arena.data.formats.splits import choose_split
from pytest_arena.data.formats.table import MAX_DEPTH, MAX_ROW, Table, over_limit
from pytest_arena.data.formats.values import BrokenRow, table_of
from pytest_arena.errors import ArenaError
from pytest_arena.text import first_few

MAX_DOCUMENT = 256_000_000  # characters; unlike JSON Lines, a document is held whole

_WHOLE_LINE = re.compile(r"\{[ \t]*\S")  # not an object that is indented over several
_FIX = 'Give each row as an object, such as {"id": 1, "text": "..."}: one a line, or all in a list.'

Numbered = Iterator[tuple[int, Any]]


def read_json(
    file: TextIO, name: str, wanted: ExpectedColumns, split: str | None, by_line: bool
) -> Table:
    """`by_line` says that the file's name suggests JSON Lines."""
    unit, reader = f"{name}, line", JsonReader(MAX_DEPTH, as_spelt=True)
    if not (start := file.read(1 << 16).lstrip("\ufeff").lstrip()):
        raise ArenaError(f"{name} is empty. {_FIX}")
    file.seek(0)
    if by_line and _WHOLE_LINE.match(start):
        values = _sound(_by_line(file, unit, reader), unit)
    else:
        text = file.read(MAX_DOCUMENT)
        if file.read(1):
            place = f"{name} (JSON Lines, named .jsonl, may be larger)"
            raise over_limit(place, "characters in a JSON document", MAX_DOCUMENT)
        values = _sound(reader.values(text, items=start[0] == "["), unit)
        first = list(islice(values, 2))
        values = chain(first, values)
        if start[0] == "{" and len(first) == 1:
            rows = _rows_within(first[0][1], name, wanted, split)
            unit, values = f"{name}, record", enumerate(rows, 1)
    return table_of(_objects(values, unit), unit, wanted)


def _by_line(file: TextIO, unit: str, reader: JsonReader) -> Iterator[Parsed]:
    for number, text in numbered_lines(file, MAX_ROW):
        if text is None:
            raise over_limit(f"{unit} {number}", "characters in a row", MAX_ROW)
        yield from reader.values(text, number)


def _sound(values: Iterable[Parsed], unit: str) -> Numbered:
    for line, value, problem in values:
        if problem:
            fix = " Correct it, or copy the file again if it is cut off." if value is None else ""
            raise BrokenRow(f"{unit} {line}: {problem}.{fix}")
        yield line, value


def _objects(values: Numbered, unit: str) -> Numbered:
    for number, value in values:
        if not isinstance(value, dict):
            raise ArenaError(f"{unit} {number}: this row is not an object. {_FIX}")
        yield number, value


def _rows_within(
    document: dict[str, Any], name: str, wanted: ExpectedColumns, split: str | None
) -> Any:
    """The rows of a document that is one object: under a key, column by column, or itself."""
    parts = list(document.values())
    lists = {
        key: part
        for key, part in document.items()
        if part and isinstance(part, list) and isinstance(part[0], dict)
        if not wanted.missing(part[0])
    }
    has_columns = not wanted.missing(document)
    if lists and not (wanted.required and has_columns):
        return lists[choose_split(list(lists), split, name)]
    if has_columns and parts and all(isinstance(part, list) for part in parts):
        if len({len(part) for part in parts}) > 1:
            raise ArenaError(f"{name}: its columns are lists of different lengths. {_FIX}")
        return (dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True))
    if has_columns and parts and all(isinstance(part, dict) for part in parts):  # as pandas saves
        index = dict.fromkeys(key for part in parts for key in part)
        return ({column: part.get(key) for column, part in document.items()} for key in index)
    if has_columns:
        return [document]
    inner = [part[0] for part in parts if part and isinstance(part, list)]
    if len(inner) == 1 and isinstance(inner[0], dict):
        wanted.require(wanted.spell(list(inner[0]), name), name)
    raise ArenaError(
        f"{name} is one object, with the keys {first_few(document, 20)}, and no rows with "
        f"{first_few(wanted.missing(document))} are found in it. {_FIX}"
    )
