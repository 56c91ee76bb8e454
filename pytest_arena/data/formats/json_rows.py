"""JSON and JSON Lines, told apart by what the file holds."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, TextIO

from pytest_arena.data.formats.headers import ExpectedColumns
from pytest_arena.data.formats.splits import choose_split
from pytest_arena.data.formats.table import MAX_ROW, Table, over_limit
from pytest_arena.data.formats.values import BrokenRow, Number, table_of, too_deep
from pytest_arena.errors import ArenaError
from pytest_arena.text import first_few, one_line

MAX_DOCUMENT = 256_000_000  # characters; unlike JSON Lines, a document is held whole

_SPACE = re.compile(r"\s*")
_FIX = 'Give each row as an object, such as {"id": 1, "text": "..."}: one a line, or all in a list.'

Numbered = Iterator[tuple[int, Any]]


class _RepeatedKey(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise _RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return found


_DECODER = json.JSONDecoder(
    parse_int=Number,
    parse_float=Number,
    parse_constant=Number,
    object_pairs_hook=_object,
    strict=False,  # a raw tab within a string has only one meaning
)


def read_json(
    file: TextIO, name: str, wanted: ExpectedColumns, split: str | None, by_line: bool
) -> Table:
    """`by_line` says that the file's name suggests JSON Lines."""
    unit = f"{name}, line"
    start = _first_character(file, name)
    if start == "{" and by_line and _first_line_is_whole(file, name):
        values = _by_line(_lines(file, name), unit)
    else:
        text = file.read(MAX_DOCUMENT)
        if file.read(1):
            place = f"{name} (JSON Lines, named .jsonl, may be larger)"
            raise over_limit(place, "characters in a JSON document", MAX_DOCUMENT)
        values = _Text(text, unit).items() if start == "[" else _Text(text, unit).values()
        if start == "{":
            first = list(islice(values, 2))
            if len(first) == 1:
                rows = _rows_within(first[0][1], name, wanted, split)
                unit, values = f"{name}, record", enumerate(rows, 1)
            else:
                values = chain(first, values)
    return table_of(_objects(values, unit), unit, wanted)


def _first_character(file: TextIO, name: str) -> str:
    start = file.read(1 << 16).lstrip()[:1]
    file.seek(0)
    if not start:
        raise ArenaError(f"{name} is empty. {_FIX}")
    return start


def _first_line_is_whole(file: TextIO, name: str) -> bool:
    """False for objects that are indented over several lines."""
    first = next(line for line in _lines(file, name) if line.strip())
    file.seek(0)
    return first.strip() != "{"


def _lines(file: TextIO, name: str) -> Iterator[str]:
    while line := file.readline(MAX_ROW):
        if len(line) == MAX_ROW:
            raise over_limit(name, "characters in a row", MAX_ROW)
        yield line


def _by_line(source: Iterable[str], unit: str) -> Numbered:
    for number, line in enumerate(source, 1):
        yield from _Text(line.lstrip("\ufeff").rstrip(), unit, number).values()


def _objects(values: Numbered, unit: str) -> Numbered:
    for number, value in values:
        if not isinstance(value, dict):
            raise ArenaError(f"{unit} {number}: this row is not an object. {_FIX}")
        yield number, value


class _Text:
    """Walks over JSON text, so that each row's line is known."""

    def __init__(self, text: str, unit: str, line: int = 1) -> None:
        self.text, self.unit, self.line = text, unit, line
        self.at = 0

    def values(self) -> Numbered:
        while self._peek():
            yield self.line, self._value()

    def items(self) -> Numbered:
        self._take("[")
        while not self._take("]"):
            self._peek()
            yield self.line, self._value()
            if not self._take(",") and self._peek() != "]":
                raise self._invalid("Expecting ',' or ']'")
        if self._peek():
            raise self._invalid("There is more after the list")

    def _value(self) -> Any:
        place = f"{self.unit} {self.line}"
        try:
            value, end = _DECODER.raw_decode(self.text, self.at)
        except json.JSONDecodeError as error:
            self._move(error.pos)
            raise self._invalid(error.msg.removesuffix(" at").removesuffix(" starting")) from None
        except RecursionError:
            raise too_deep(place) from None
        except _RepeatedKey as key:
            raise ArenaError(
                f"{place}: an object has the key {one_line(str(key))!r} twice. Remove one."
            ) from None
        self._move(end)
        return value

    def _peek(self) -> str:
        space = _SPACE.match(self.text, self.at)
        self._move(space.end() if space else self.at)
        return self.text[self.at : self.at + 1]

    def _take(self, character: str) -> bool:
        found = self._peek() == character
        self.at += found
        return found

    def _move(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def _invalid(self, problem: str) -> ArenaError:
        rest = one_line(self.text[self.at : self.at + 200], 40)
        return BrokenRow(
            f"{self.unit} {self.line}: this is not valid JSON. {problem}, at "
            f"{repr(rest) if rest else 'the end'}. Correct it, or copy the file again if it is "
            "cut off."
        )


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
