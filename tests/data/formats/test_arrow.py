import datetime
import io
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pytest_arena.core.errors import ArenaError
from pytest_arena.data.formats import arrow


def parquet(**columns):
    pq.write_table(pa.table(columns), saved := io.BytesIO())
    return saved.getvalue()


def test_typed_values_become_text(read):
    content = parquet(
        ID=[2**60 + 1, None],
        text=["NA", "a\0b"],
        single=pa.array([0.1, None], pa.float32()),
        price=[Decimal("1.50"), None],
        day=[datetime.date(2024, 2, 1), None],
        raw=[b"abc", b"\xff"],
        turns=[[{"content": "é", "role": "user"}], []],
        __index_level_0__=[4, 5],
    )
    table = read(content, "t.parquet", columns=["id"])
    assert table.columns == ["id", "text", "single", "price", "day", "raw", "turns"]
    assert [list(row.values()) for row in table.rows] == [
        [
            str(2**60 + 1),
            "NA",
            "0.1",
            "1.50",
            "2024-02-01",
            "abc",
            '[{"content": "é", "role": "user"}]',
        ],
        ["", "a\0b", "", "", "", "/w==", "[]"],
    ]
    assert table.place(1) == "t.parquet, row 2"


def test_faults(read, monkeypatch):
    content = parquet(id=[1, 2, 3])
    with pytest.raises(ArenaError, match=r"no column 'text'\. The columns are id"):
        read(content, "t.parquet", columns=["text"])
    with pytest.raises(ArenaError, match="cut off or damaged"):
        read(content[:-9], "t.parquet")
    monkeypatch.setattr(arrow, "MAX_ROWS", 2)
    with pytest.raises(ArenaError, match="the limit of 2 rows"):
        read(content, "t.parquet")
