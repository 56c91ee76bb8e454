"""Parquet files, and the Arrow tables of `datasets`."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pytest_arena.data.formats.headers import ExpectedColumns
from pytest_arena.data.formats.table import MAX_ROWS, MAX_TEXT, Table, over_limit
from pytest_arena.data.formats.values import Number, table_of

BATCH = 64  # rows: few, since a small file can unpack to very long cells

#: For each column of class numbers, the names that they stand for.
Classes = Mapping[str, Sequence[str]]


def read_parquet(path: Path, name: str, wanted: ExpectedColumns, classes: Classes) -> Table:
    with pq.ParquetFile(path) as file:
        about, schema = file.metadata, file.schema_arrow
        if sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups)) > MAX_TEXT:
            raise over_limit(name, "characters in a table", MAX_TEXT)
        classes = {**_stored_classes(schema), **classes}
        return _read_batches(file.iter_batches(BATCH), about.num_rows, name, wanted, classes)


def read_dataset(dataset: Any, name: str, wanted: ExpectedColumns) -> Table:
    batches, size = dataset.with_format("arrow").iter(BATCH), getattr(dataset, "num_rows", 0)
    return _read_batches(batches, size, name, wanted, classes_of(dataset.features))


def classes_of(features: Any) -> Classes:
    return {name: kind.names for name, kind in (features or {}).items() if hasattr(kind, "int2str")}


def _read_batches(
    batches: Iterable[Any], size: int, name: str, wanted: ExpectedColumns, classes: Classes
) -> Table:
    if size > MAX_ROWS:
        raise over_limit(name, "rows", MAX_ROWS)
    return table_of(enumerate(_records(batches, name, wanted, classes), 1), f"{name}, row", wanted)


def _records(
    batches: Iterable[Any], name: str, wanted: ExpectedColumns, classes: Classes
) -> Iterator[dict[str, object]]:
    for batch in batches:
        names = batch.schema.names
        columns = {
            spelt: _values(column, classes.get(stored))
            for spelt, stored, column in zip(
                wanted.spell(names, name), names, batch.columns, strict=True
            )
            if not stored.startswith("__index_level_")  # pandas' row numbers
        }
        for row in zip(*columns.values(), strict=True):
            yield dict(zip(columns, row, strict=True))


def _values(column: Any, classes: Sequence[str] | None) -> list[object]:
    if pa.types.is_float32(column.type):  # as a Python float, 0.1 would be 0.10000000149011612
        return [text and Number(text) for text in column.cast(pa.string()).to_pylist()]
    values: list[Any] = column.to_pylist()
    if classes and pa.types.is_integer(column.type):
        names = {-1: None, **dict(enumerate(classes))}  # -1 stands for no label
        return [names.get(value, value) for value in values]
    return values


def _stored_classes(schema: Any) -> Classes:
    stored = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    return {
        column: feature["names"]
        for column, feature in stored.get("info", {}).get("features", {}).items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
