"""A run as a pandas DataFrame."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from pytest_arena.analysis.metrics import measure_metrics, measure_slices, score_cells
from pytest_arena.core.garbage import fewer_collections
from pytest_arena.core.records import Record, Trial
from pytest_arena.core.roles import WORLD
from pytest_arena.store.opening import open_entries
from pytest_arena.store.run import Run

_RESULT_FIELDS = ("label", "prediction", "outcome", "score", "message", "seconds")
_ANSWER_FIELDS = ("output", "messages", "tool_calls")


def load_run(path: str | os.PathLike[str]) -> pd.DataFrame:
    """One row per trial, in dataset order: its result, what it cost, and the dataset's columns.

    `path` is a run folder, or another tool's results. The dataset's cells stay text. A column of
    the dataset that shares its name with one of ours gets the suffix ` (dataset)`, except that
    it is the answer's `output`, `messages` and `tool_calls` that give way, with ` (answer)`.
    Each scorer has a column of values and one of reasons. `attrs` has `metrics` and `slices`.
    Of a run with `agents` or `matrix`, the column `entry` says whose answer it is.
    """
    with fewer_collections():
        entries = open_entries([Path(path)])
    runs = {place.name: run for place, run in entries}
    for notice in (notice for run in runs.values() for notice in run.passed_over):
        warnings.warn(notice, stacklevel=2)
    return frame_of(entries[0][1]) if entries[0][0] == Path(path) else frame_of_entries(runs)


def frame_of_entries(runs: Mapping[str, Run]) -> pd.DataFrame:
    frames = {name: frame_of(run) for name, run in runs.items()}
    joined = pd.concat(frames, names=["entry"]).rename(columns={"entry": "entry (dataset)"})
    return joined.reset_index("entry").reset_index(drop=True)


def frame_of(run: Run) -> pd.DataFrame:
    rows, fields = [], list(_ANSWER_FIELDS)
    if WORLD in run.header.roles:
        fields.append("state")
    if any(record.ending for record in run.records.values()):
        fields.append("ending")
    for trial in run.trials():
        sample = run.samples[trial.sample_id]
        record = run.result(trial) or Record(
            outcome="not_run", score=float("nan"), label=sample.label
        )
        own = {
            **trial._asdict(),
            **{name: getattr(record, name) for name in _RESULT_FIELDS},
            **{k: v for k, v in record.usage._asdict().items() if k != "known_part"},
        }
        own |= score_cells(run.header, record, own)
        row = own | {f"{k} (dataset)" if k in own else k: v for k, v in sample.row.items()}
        answer = record.answer
        added = {name: getattr(answer, name) for name in fields}
        rows.append(row | {f"{k} (answer)" if k in row else k: v for k, v in added.items()})
    frame = pd.DataFrame(rows, columns=None if rows else [*Trial._fields, *_RESULT_FIELDS])
    records = [*run.results(), *run.advised_on()]
    frame.attrs["metrics"] = measure_metrics(run.header, records)
    frame.attrs["slices"] = measure_slices(run.header, run.samples, records)
    return frame
