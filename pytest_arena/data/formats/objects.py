"""Rows that are in memory: a DataFrame, a `datasets.Dataset`, or dicts.

pandas and `datasets` are slow to import, and need not be: whoever holds one of their objects has
imported its library already.
"""

import enum
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

from pytest_arena.core.errors import ArenaError
from pytest_arena.data.formats.headers import ExpectedColumns
from pytest_arena.data.formats.options import Request
from pytest_arena.data.formats.splits import choose_split
from pytest_arena.data.formats.table import MAX_ROWS, Table, over_limit, too_deep
from pytest_arena.data.formats.values import table_of

_ACCEPTED = "Give a pandas DataFrame, a datasets.Dataset, or a list or other iterable of dicts."
_EXACT = 2**53  # a larger float may not be the integer that it was made from


def read_object(data: Any, request: Request) -> Table:
    name, wanted = request.name, request.wanted
    if _is(data, "datasets", "DatasetDict", "IterableDatasetDict"):
        data = data[choose_split(list(data), request.split, name, "`split=`")]
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise ArenaError(f"{name} is of type {type(data).__name__}, not a table. {_ACCEPTED}")
    if isinstance(data, Sized) and len(data) > MAX_ROWS:
        raise over_limit(name, "rows", MAX_ROWS)
    if _is(data, "datasets", "Dataset", "IterableDataset"):
        from pytest_arena.data.formats.arrow import read_dataset

        return read_dataset(data, request)
    records = _frame(data, name, wanted) if _is(data, "pandas", "DataFrame") else _dicts(data, name)
    return table_of(enumerate(records, 1), f"{name}, row", wanted)


def _is(value: object, library: str, *classes: str) -> bool:
    """`isinstance`, without importing the library."""
    return isinstance(value, tuple(getattr(sys.modules.get(library), name, ()) for name in classes))


def _dicts(rows: Iterable[Any], name: str) -> Iterator[dict[str, object]]:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            kind = type(row).__name__
            raise ArenaError(f"{name}, row {number} is of type {kind}, not a dict. {_ACCEPTED}")
        try:
            yield _plain(row)
        except RecursionError:
            raise too_deep(f"{name}, row {number}") from None


def _frame(frame: Any, name: str, wanted: ExpectedColumns) -> Iterator[dict[str, object]]:
    levels = [key for key in frame.index.names if key is not None and key not in frame.columns]
    series = [*((key, frame.index.get_level_values(key)) for key in levels), *frame.items()]
    header = [" ".join(map(str, key)) if type(key) is tuple else str(key) for key, _ in series]
    names = wanted.columns_of(header, name)
    for row in zip(*(_column(values) for _, values in series), strict=True):
        yield dict(zip(names, row, strict=True))


def _column(series: Any) -> list[object]:
    # `tolist` would widen a float32, and so make 0.10000000149011612 of 0.1.
    narrow = series.dtype.kind == "f" and series.dtype.itemsize < 8
    cells = list(map(_plain, series.to_numpy() if narrow else series.tolist()))
    # pandas holds integers as floats if their column has, or ever had, a missing value.
    if all(cell is None or _is_whole(cell) for cell in cells):
        return [None if cell is None else int(cell) for cell in cells]
    return cells


def _is_whole(cell: object) -> bool:
    return type(cell) is float and cell.is_integer() and abs(cell) <= _EXACT


def _plain(value: Any) -> Any:
    """Python's own types for NumPy's, and None for every kind of missing value."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return _plain(sorted(value, key=str))
    if isinstance(value, enum.Enum):
        return _plain(value.value)
    if _is(value, "numpy", "ndarray"):
        return _plain(list(value) if value.ndim else value[()])
    if _is(value, "numpy", "floating"):  # as a Python float, 0.1 would be 0.10000000149011612
        return _plain(float(str(value)))
    if _is(value, "numpy", "generic"):
        return (value.astype("M8[us]") if value.dtype.kind == "M" else value).item()
    return None if type(value).__name__ in ("NaTType", "NAType") else value
