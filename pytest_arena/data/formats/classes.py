"""The names that a `ClassLabel` of `datasets` gives to class numbers."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.text import first_few
from pytest_arena.data.formats.headers import folded
from pytest_arena.data.formats.table import Table
from pytest_arena.data.formats.values import NumberText, cell_text

#: For each field, the names of its classes. A field that is an object has `Classes` of its own.
Classes = Mapping[str, "Sequence[str] | Classes"]

_WHOLE = re.compile(r"\s*(-?\d{1,18})(\.0)?\s*")  # one gap makes pandas write 1 as 1.0
_NO_CLASS = -1  # how `datasets` marks a row without a label


def classes_in(feature: Any) -> Any:
    """The `Classes` of features, in the form that `Features.to_dict` gives and Parquet stores."""
    if isinstance(feature, list):
        return classes_in(feature[0])
    if feature.get("_type") == "ClassLabel":
        return feature["names"]
    if isinstance(feature.get("_type"), str):  # a list, or a plain value
        return classes_in(feature.get("feature", {}))
    return {key: found for key, inner in feature.items() if (found := classes_in(inner))}


def with_class_names(value: Any, classes: Sequence[str] | Classes, place: str) -> Any:
    """The value with a name for each class number, however deep within lists and objects."""
    if isinstance(value, list):
        return [with_class_names(item, classes, place) for item in value]
    if isinstance(classes, Mapping):
        if not isinstance(value, dict):
            return value
        keys = [key for key in classes if key in value]
        return value | {key: with_class_names(value[key], classes[key], place) for key in keys}
    is_name = type(value) is str and value in classes  # even one that looks like a number
    if is_name or not (whole := _WHOLE.fullmatch(str(value))):
        return value
    if (number := int(whole[1])) >= len(classes):
        raise ArenaError(
            f"{place}: there is no class {number}. The dataset numbers its classes from 0: "
            f"{first_few(classes)}. Correct the row, or the dataset's card."
        )
    if number < 0:
        return None if number == _NO_CLASS else value
    return classes[number]


def name_classes(table: Table, classes: Classes, *, names_first: bool) -> None:
    """Put names in place of the class numbers in a table that was read from delimited text.

    Where classes are called 1 and 2, a cell 1 is ambiguous. As in `datasets`, it is a class number
    if its whole column is numbers, unless `names_first`.
    """
    by_name = {folded(column): names for column, names in classes.items()}
    for column in table.columns:
        if names := by_name.get(folded(column)):
            cells = [row[column] for row in table.rows]
            are_numbers = not names_first and all(map(_WHOLE.fullmatch, filter(None, cells)))
            for index, (row, cell) in enumerate(zip(table.rows, cells, strict=True)):
                value = NumberText(cell) if are_numbers else cell
                row[column] = cell_text(with_class_names(value, names, table.place(index)))
