"""Finding the rows in what a JSON or YAML file holds."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from pytest_arena.core.errors import ArenaError, BadValue
from pytest_arena.core.text import first_few, one_line
from pytest_arena.data.formats.headers import ExpectedColumns, MissingColumns
from pytest_arena.data.formats.options import ReadOptions
from pytest_arena.data.formats.splits import choose_split
from pytest_arena.data.formats.table import MAX_DEPTH, Table
from pytest_arena.data.formats.values import cell_text, table_of

FIX = 'Give each row as an object, such as {"id": 1, "text": "..."}: one a line, or all in a list.'

#: The column for the key under which an object holds a row.
KEY = "key"

Numbered = Iterator[tuple[int, Any]]
Record = dict[str, Any]


def read_records(
    values: Numbered, name: str, wanted: ExpectedColumns, options: ReadOptions, is_list: bool
) -> Table:
    """`values` come with their lines. Unless they are a list's, one alone is a whole document."""
    head = list(islice(values, 1 if is_list else 2))
    values, unit = chain(head, values), f"{name}, line"
    first: Any = head[0][1] if head else None
    is_document = not is_list and len(head) == 1 and isinstance(first, dict)
    try:
        if options.rows is not None:
            values = _nested(values, options.rows, name, wanted)
            if is_document:
                unit, values = f"{name}, record", enumerate((row for _, row in values), 1)
        elif is_document:
            unit = f"{name}, record"
            values = enumerate(_rows_within(first, name, wanted, options), 1)
        lists: list[int] = []
        table = table_of(_objects(values, unit, options, lists), unit, wanted)
    except (MissingColumns, BadValue) as error:
        if (path := _path_to_rows(first, wanted)) and path != options.rows:
            error.args = (f"{error} Its rows seem to be nested: try `rows: {one_line(path)}`.",)
        raise
    used = ["encoding", "rows", *["columns"] * bool(lists)]
    return table.noting(options.unused(name, f"a list of {'lists' if lists else 'objects'}", *used))


def _objects(values: Numbered, unit: str, options: ReadOptions, lists: list[int]) -> Numbered:
    """`lists` gains the number of each row that is a list, and takes its names from the header."""
    for number, value in values:
        if isinstance(value, list) and options.header:
            options.check_width(len(value), f"{unit} {number}")
            lists.append(number)
            if len(lists) == 1 and options.is_header(list(map(str, value))):
                continue
            value = dict(zip(options.header, value, strict=True))
        if lists and not isinstance(value, dict):
            raise ArenaError(
                f"{unit} {number}: this row, {one_line(cell_text(value), 60)!r}, is not a list of "
                "cells, as the rows before it are. Correct it."
            )
        if not isinstance(value, dict):
            names = " For rows that are lists, name the cells with `columns: [...]`."
            hint = names if isinstance(value, list) else ""
            raise ArenaError(f"{unit} {number}: this row is not an object. {FIX}{hint}")
        yield number, value


def _nested(values: Numbered, path: str, name: str, wanted: ExpectedColumns) -> Numbered:
    keys, empty = re.sub(r"\[\*?]", "", path).split("."), True
    for number, value in values:
        for row in _descend(value, keys, {}, wanted):
            if not isinstance(row, dict | list):
                problem = f"{name}: {one_line(path)!r} holds plain values, not rows. {FIX}"
                raise BadValue(problem, "rows")
            empty = False
            yield number, row
    if empty:
        raise BadValue(
            f"{name} has no rows under {one_line(path)!r}. "
            "Give the keys that lead to them, with dots between.",
            "rows",
        )


def _descend(
    value: Any, keys: Sequence[str], inherited: Record, wanted: ExpectedColumns
) -> Iterator[Any]:
    """The rows under these keys, with their parents' other fields. The nearest of a name wins."""
    if not keys:
        yield inherited | value if isinstance(value, dict) else value
    elif isinstance(value, dict) and keys[0] == "*":
        for key, part in value.items():
            for item in part if _fields(part) else [part]:
                yield from _descend(item, keys[1:], inherited | {KEY: key}, wanted)
    elif isinstance(value, dict) and (inner := value.get(keys[0])) is not None:
        # Lists of the same kind as the rows are other splits, and may hold the rows' answers.
        kind = _fields(inner)
        others = {
            key: _Shared(part) if isinstance(part, list | dict) else part
            for key, part in value.items()
            if key != keys[0] and (not kind or _fields(part) != kind or wanted.matches([key]))
        }
        for item in inner if isinstance(inner, list) else [inner]:
            yield from _descend(item, keys[1:], inherited | others, wanted)


class _Shared:
    """A parent's list or object, whose text is made once for all its rows."""

    def __init__(self, value: object) -> None:
        self.value, self.text = value, ""

    def __str__(self) -> str:
        self.text = self.text or cell_text(self.value)
        return self.text


def _fields(value: object) -> set[str]:
    """The keys of a list's first object."""
    first = value[0] if isinstance(value, list) and value else None
    return set(first) if isinstance(first, dict) else set()


def _has_lists(value: Any) -> bool:
    return bool(isinstance(value, list) and value and isinstance(value[0], list))


def _path_to_rows(first: Any, wanted: ExpectedColumns) -> str | None:
    """The shortest way to a list whose first object, with its parents, has every wanted column."""
    level: list[tuple[list[str], Record, list[str]]] = []
    if isinstance(first, dict):
        level.append(([], first, []))
    for _ in range(MAX_DEPTH):
        parents, level = level, []
        for keys, parent, inherited in parents:
            for key, part in islice(parent.items(), 50):
                child = part[0] if _fields(part) else part
                if isinstance(child, dict):
                    names = [*inherited, *(other for other in islice(parent, 50) if other != key)]
                    if child is not part and not wanted.missing([*names, *child]):
                        return ".".join([*keys, key])
                    level.append(([*keys, key], child, names))
        del level[100:]
    return None


def _rows_within(
    document: dict[str, Any], name: str, wanted: ExpectedColumns, options: ReadOptions
) -> Any:
    """The rows of a document that is one object: under keys, column by column, or itself."""
    parts = list(document.values())
    lists = {
        key: part
        for key, part in document.items()
        if (_fields(part) and not wanted.missing(part[0])) or (options.header and _has_lists(part))
    }
    has_columns = not wanted.missing(document)
    if lists and not (wanted.required and has_columns):
        return lists[choose_split(list(lists), options.split, name)]
    if has_columns and parts and all(isinstance(part, list) for part in parts):
        if len({len(part) for part in parts}) > 1:
            raise ArenaError(f"{name}: its columns are lists of different lengths. {FIX}")
        return (dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True))
    are_objects = parts and all(isinstance(part, dict) for part in parts)
    if are_objects and wanted.matches(parts[0]) > wanted.matches(document):
        return _descend(document, ["*"], {}, wanted)
    if has_columns and are_objects:  # as pandas saves
        index = dict.fromkeys(key for part in parts for key in part)
        return ({column: part.get(key) for column, part in document.items()} for key in index)
    if has_columns:
        return [document]
    inner = [part[0] for part in parts if part and isinstance(part, list)]
    if len(inner) == 1 and isinstance(inner[0], dict):
        wanted.require(wanted.spell(list(inner[0]), name), name)
    raise MissingColumns(
        f"{name} is one object, with the keys {first_few(document, 20)}, and no rows with "
        f"{first_few(wanted.missing(document))} are found in it. {FIX}"
    )
