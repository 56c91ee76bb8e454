"""Parquet files, and the Arrow tables of `datasets`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pytest_arena.data.formats.card import Card
from pytest_arena.data.formats.classes import Classes, classes_in, with_class_names
from pytest_arena.data.formats.options import Request
from pytest_arena.data.formats.table import MAX_ROWS, MAX_TEXT, Table, over_limit
from pytest_arena.data.formats.values import NumberText, table_of

BATCH = 64  # rows: few, since a small file can unpack to very long cells


def read_parquet(path: Path, request: Request, card: Card) -> Table:
    with pq.ParquetFile(path) as file:
        about, schema = file.metadata, file.schema_arrow
        if sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups)) > MAX_TEXT:
            raise over_limit(request.name, "characters in a table", MAX_TEXT)
        stored = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
        classes = {**classes_in(stored.get("info", {}).get("features", {})), **card.classes}
        columns = card.settings.get("columns")
        if filters := card.settings.get("filters"):
            kept = pq.read_table(path, columns=columns, filters=filters, partitioning=None)
            return _read_batches(kept.to_batches(BATCH), len(kept), request, classes)
        batches = file.iter_batches(BATCH, columns=columns)
        return _read_batches(batches, about.num_rows, request, classes)


def read_dataset(dataset: Any, request: Request) -> Table:
    batches, size = dataset.with_format("arrow").iter(BATCH), getattr(dataset, "num_rows", 0)
    classes = classes_in(dataset.features.to_dict()) if dataset.features else {}
    return _read_batches(batches, size, request, classes)


def _read_batches(batches: Iterable[Any], size: int, request: Request, classes: Classes) -> Table:
    if size > MAX_ROWS:
        raise over_limit(request.name, "rows", MAX_ROWS)
    records = (record for batch in batches for record in _records(batch, request, classes))
    return table_of(enumerate(records, 1), f"{request.name}, row", request.wanted)


def _records(batch: Any, request: Request, classes: Classes) -> Iterator[dict[str, object]]:
    names = request.wanted.spell(batch.schema.names, request.name)
    columns = {}
    for name, stored, column in zip(names, batch.schema.names, batch.columns, strict=True):
        if stored in classes:
            columns[name] = with_class_names(_values(column), classes[stored], request.name)
        elif not stored.startswith("__index_level_"):  # pandas' row numbers
            columns[name] = _values(column)
    for row in zip(*columns.values(), strict=True):
        yield dict(zip(columns, row, strict=True))


def _values(column: Any) -> list[object]:
    if pa.types.is_float32(column.type):  # as a Python float, 0.1 would be 0.10000000149011612
        return [text and NumberText(text) for text in column.cast(pa.string()).to_pylist()]
    values: list[object] = column.to_pylist()
    return values
