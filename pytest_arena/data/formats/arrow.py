"""Parquet files, and the Arrow tables of `datasets`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pytest_arena.data.formats.card import Card
from pytest_arena.data.formats.classes import Classes, classes_in, named
from pytest_arena.data.formats.headers import ExpectedColumns
from pytest_arena.data.formats.table import MAX_ROWS, MAX_TEXT, Table, over_limit
from pytest_arena.data.formats.values import Number, table_of

BATCH = 64  # rows: few, since a small file can unpack to very long cells


def read_parquet(path: Path, name: str, wanted: ExpectedColumns, card: Card) -> Table:
    with pq.ParquetFile(path) as file:
        about, schema = file.metadata, file.schema_arrow
        if sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups)) > MAX_TEXT:
            raise over_limit(name, "characters in a table", MAX_TEXT)
        stored = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
        classes = {**classes_in(stored.get("info", {}).get("features", {})), **card.classes}
        columns = card.settings.get("columns")
        if filters := card.settings.get("filters"):
            kept = pq.read_table(path, columns=columns, filters=filters, partitioning=None)
            return _read_batches(kept.to_batches(BATCH), len(kept), name, wanted, classes)
        batches = file.iter_batches(BATCH, columns=columns)
        return _read_batches(batches, about.num_rows, name, wanted, classes)


def read_dataset(dataset: Any, name: str, wanted: ExpectedColumns) -> Table:
    batches, size = dataset.with_format("arrow").iter(BATCH), getattr(dataset, "num_rows", 0)
    classes = classes_in(dataset.features.to_dict()) if dataset.features else {}
    return _read_batches(batches, size, name, wanted, classes)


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
            spelt: named(_values(column), classes[stored], name)
            if stored in classes
            else _values(column)
            for spelt, stored, column in zip(
                wanted.spell(names, name), names, batch.columns, strict=True
            )
            if not stored.startswith("__index_level_")  # pandas' row numbers
        }
        for row in zip(*columns.values(), strict=True):
            yield dict(zip(columns, row, strict=True))


def _values(column: Any) -> list[object]:
    if pa.types.is_float32(column.type):  # as a Python float, 0.1 would be 0.10000000149011612
        return [text and Number(text) for text in column.cast(pa.string()).to_pylist()]
    values: list[object] = column.to_pylist()
    return values
