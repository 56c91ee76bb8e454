"""The text of a typed value, from JSON, Parquet or a workbook."""

import base64
import datetime
import json
import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Self

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.text import first_few
from pytest_arena.data.formats.headers import ExpectedColumns
from pytest_arena.data.formats.table import MAX_DEPTH, Table, too_deep

_quote = json.JSONEncoder(ensure_ascii=False).encode


class NumberText(str):
    """A number as it was written, which goes back into JSON without quotes."""

    __slots__ = ()


class SpeltFloat(float):
    """A float that prints as it was written, such as 1.10, and that a JMESPath can compare."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __str__(self) -> str:
        return self.text


SpeltFloat.__name__ = "float"  # jmespath's functions know a number by the name of its type


class BrokenRow(ArenaError):
    """A row cannot be parsed. `table_of` adds the columns found before it."""


def cell_text(value: object) -> str:
    """Raises RecursionError for a value that is nested too deeply."""
    if isinstance(value, str):
        return str(value)
    if value is None:
        return ""
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return repr(value)  # as `json` would, but sooner
    if isinstance(value, int | float | dict | list | tuple):
        return _json(value, 0)
    if isinstance(value, datetime.datetime) and value.timetz() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    return str(value)


def table_of(
    records: Iterable[tuple[int, Mapping[str, object]]], unit: str, wanted: ExpectedColumns
) -> Table:
    """A table of numbered records, whose keys may differ from one to the next."""
    table = Table([])
    spellings: dict[tuple[str, ...], list[str]] = {}
    number = 1
    try:
        for number, record in records:
            keys = tuple(record)
            if (names := spellings.get(keys)) is None:
                names = spellings[keys] = wanted.spell(keys, f"{unit} {number}")
                table.columns = list(dict.fromkeys(table.columns + names))
            table.add(dict(zip(names, map(cell_text, record.values()), strict=True)), unit, number)
    except RecursionError:
        raise too_deep(f"{unit} {number}") from None
    except BrokenRow as error:
        found = f" The columns are {first_few(table.columns, 20)}." if table.columns else ""
        raise ArenaError(f"{error}{found}") from None
    if not table.rows:
        table.columns = list(wanted.required)
        return table
    wanted.require(table.columns, table.place(0))
    if len(spellings) > 1:
        blank = dict.fromkeys(table.columns, "")
        table.rows = [blank | row for row in table.rows]
    return table


def _json(value: object, depth: int) -> str:
    """Like `json.dumps`, which cannot keep a number's spelling."""
    if type(value) is str:  # the commonest case, so it comes first
        return _quote(value)
    if isinstance(value, NumberText | SpeltFloat | Decimal):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return _quote(value)
    if not isinstance(value, dict | list | tuple):
        return _quote(cell_text(value))
    if depth == MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        pairs = [f"{_quote(str(key))}: {_json(item, depth + 1)}" for key, item in value.items()]
        return "{" + ", ".join(pairs) + "}"
    return "[" + ", ".join([_json(item, depth + 1) for item in value]) + "]"
