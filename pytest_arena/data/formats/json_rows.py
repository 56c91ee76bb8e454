"""JSON and JSON Lines, told apart by what the file holds."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from msgspec.structs import replace

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.text import one_line
from pytest_arena.data.formats.card import Card
from pytest_arena.data.formats.classes import with_class_names
from pytest_arena.data.formats.json_text import SPACE, JsonReader, Parsed
from pytest_arena.data.formats.options import Request
from pytest_arena.data.formats.records import FIX, Numbered, read_records
from pytest_arena.data.formats.table import MAX_DEPTH, MAX_ROW, Skipped, Table, over_limit
from pytest_arena.data.formats.values import BrokenRow

MAX_DOCUMENT = 256_000_000  # characters; unlike JSON Lines, a document is held whole

# A row on one line: not an object that is indented over several, nor a list of rows.
_WHOLE_LINE = re.compile(r"\{[ \t]*\S|\[[ \t]*[^\s\[\]{]")


def read_json(file: TextIO, request: Request, card: Card | None, *, by_line: bool) -> Table:
    """`by_line` says that the file's name suggests JSON Lines."""
    name = request.name
    unit, reader = f"{name}, line", JsonReader(MAX_DEPTH, as_spelt=True)
    if not (start := file.read(1 << 16).lstrip("\ufeff").lstrip()):
        raise ArenaError(f"{name} is empty. {FIX}")
    file.seek(0)
    if by_line and _WHOLE_LINE.match(start):
        values, is_list = _by_line(file, unit, reader), True
    else:
        text = file.read(MAX_DOCUMENT)
        if file.read(1):
            place = f"{name} (JSON Lines, named .jsonl, may be larger)"
            raise over_limit(place, "characters in a JSON document", MAX_DOCUMENT)
        is_list = start[0] == "["
        values = reader.values(text, items=is_list)
    rows = _without_problems(values, unit)
    if card:
        # A suite's `rows` is a path from the top of the file, so it overrides the card's `field`.
        key = card.settings.get("field") if request.rows is None else None
        rows = ((line, _by_card(value, key, card, f"{unit} {line}")) for line, value in rows)
        if key:  # the card has chosen the split already
            request = replace(request, split=None)
    return read_records(rows, request, is_list=is_list)


def _by_card(value: Any, key: str | None, card: Card, place: str) -> Any:
    """A row as `datasets` gives it. With a `key`, a document that holds only the rows under it."""
    if key is None:
        row = {"text": value} if type(value) is str else value
        return with_class_names(row, card.classes, place)
    if not isinstance(value, dict) or not isinstance(rows := value.get(key), list | dict):
        raise ArenaError(
            f"{place}: the dataset's card puts the rows under {one_line(key)!r}, but there are "
            "none. Correct the card, or name the file itself."
        )
    if isinstance(rows, dict):  # column by column
        return with_class_names(rows, card.classes, place)
    return {key: [_by_card(row, None, card, place) for row in rows]}


def _by_line(file: TextIO, unit: str, reader: JsonReader) -> Iterator[Parsed]:
    skipped = Skipped(unit)
    for number, line in enumerate(iter(lambda: file.readline(MAX_ROW + 1), ""), 1):
        if len(line) > MAX_ROW and not line.endswith("\n"):
            raise over_limit(f"{unit} {number}", "characters in a row", MAX_ROW)
        text = line.rstrip() if line.strip(SPACE) else ""
        skipped.add(number, lines=0 if text else 1, characters=len(line) - len(text))
        if text:
            yield from reader.values(text, number)


def _without_problems(values: Iterable[Parsed], unit: str) -> Numbered:
    for line, value, problem in values:
        if problem:
            fix = " Correct it, or copy the file again if it is cut off." if value is None else ""
            raise BrokenRow(f"{unit} {line}: {problem}.{fix}")
        yield line, value
