import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pytest_arena.core.errors import ArenaError
from pytest_arena.data.formats import objects
from pytest_arena.data.formats import table as limits
from pytest_arena.data.tables import table_from


def cells(data, column, **options):
    return [row[column] for row in table_from(data, columns=[column], **options).rows]


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([1, None, 0], ["1", "", "0"]),
        ([1.0, 0.0], ["1", "0"]),
        ([1.0, 0.5, np.nan], ["1.0", "0.5", ""]),
        (np.array([0.1, np.nan], "float32"), ["0.1", ""]),
        (pd.array([0.1, None], "Float32"), ["0.1", ""]),
        (pd.array([2**60 + 1, None], "Int64"), [str(2**60 + 1), ""]),
        (pd.Categorical([1, None]), ["1", ""]),
        (["NA", None], ["NA", ""]),
        ([True, False], ["true", "false"]),
        (pd.to_datetime(["2024-02-01", None]), ["2024-02-01", ""]),
        ([np.array([1, 2]), {"a": np.array(["x", None])}], ["[1, 2]", '{"a": ["x", null]}']),
    ],
    ids=lambda value: str(value[0]),
)  # fmt: skip
def test_a_frames_values_become_text(values, texts):
    assert cells(pd.DataFrame({"X ": values}), "x") == texts


def test_a_frames_names():
    frame = pd.DataFrame({"id": ["a"], 0: ["b"], "kept": ["c"]})
    assert table_from(frame).columns == ["id", "0", "kept"]
    table = table_from(frame.set_index("id").set_index("kept", append=True, drop=False))
    assert table.rows == [{"id": "a", "0": "b", "kept": "c"}]
    assert table.place(0) == "the dataset, row 1"


def test_dicts_from_a_generator():
    rows = [
        {"ID": np.int64(1), 2: np.bool_(True), "day": np.datetime64("2024-02-01", "ns")},
        {"id": 2, 2: float("nan"), "tags": {"b", "a"}},
    ]
    assert table_from(iter(rows), columns=["id"]).rows == [
        {"id": "1", "2": "true", "day": "2024-02-01", "tags": ""},
        {"id": "2", "2": "", "day": "", "tags": '["a", "b"]'},
    ]


def test_a_dataset_gives_its_classes_names_and_needs_its_split():
    import datasets

    features = datasets.Features({"label": datasets.ClassLabel(names=["no", "yes"])})
    data = datasets.Dataset.from_dict({"label": [0, 1, -1]}, features)
    assert cells(data, "label") == cells(data.to_iterable_dataset(), "label") == ["no", "yes", ""]
    splits = datasets.DatasetDict(train=data, validation=data.select([1]))
    assert cells(splits, "label", split="val") == ["yes"]
    with pytest.raises(ArenaError, match=r"train, validation\. Name one with `split=`"):
        table_from(splits)


LOOP = {}
LOOP["text"] = LOOP


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (7, "type int, not a table. Give a pandas DataFrame"),
        ("a.csv", "type str, not a table"),
        ({"text": ["a"]}, "type dict, not a table"),
        ([{"text": "a"}, "b"], "row 2 is of type str, not a dict. Give"),
        ([{"txet": "a"}], "no column 'text'. The columns are txet. Did you mean"),
        (pd.DataFrame(columns=["other"]), "no column 'text'"),
        (pd.DataFrame([[1, 2]], columns=["text", "text"]), "columns 1 and 2 are both called"),
        ([LOOP], "row 1: the limit of 100 levels"),
        (itertools.repeat({"text": "a"}), "row 6: the limit of 5 rows"),
        (pd.DataFrame({"text": range(6)}), "dataset: the limit of 5 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults(monkeypatch, data, message):
    for module in (limits, objects):
        monkeypatch.setattr(module, "MAX_ROWS", 5)
    with pytest.raises(ArenaError, match=message):
        table_from(data, columns=["text"])


def test_dicts_import_nothing_heavy():
    script = (
        "import sys; from pytest_arena.data.tables import table_from\n"
        "table_from([{'a': object()}]); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "numpy", "pyarrow", "datasets"} & set(loaded)
