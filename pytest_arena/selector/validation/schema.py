"""Blockers about single rows: their shape, and whether they hold anything to learn from."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import get_args

from pydantic import BaseModel, ValidationError

from pytest_arena.core.records import Json
from pytest_arena.selector.candidates import TRUST
from pytest_arena.selector.fixtures import KINDS, Source
from pytest_arena.selector.jsonfiles import brief, explain
from pytest_arena.selector.shapes import PairRow, TargetRow, TrainingRow
from pytest_arena.selector.validation.dataset import Dataset
from pytest_arena.selector.validation.lines import (
    PAIR_KEY,
    ROW_KEY,
    RUN_KEY,
    Finding,
    Line,
    as_number,
)
from pytest_arena.selector.vocabulary import FORMAT_VERSION, GROUPS, LABELS, TARGET_SCHEMA_VERSION

_SHARE, _AMOUNT, _CHANGE = (0, 1), (0, inf), (-1, 1)
_FEATURE_RANGES = {
    "recency": _SHARE,
    "request_overlap": _SHARE,
    "recurrences": _AMOUNT,
    "budget_share": _AMOUNT,
}
_RUN_RANGES = {
    "quality": _SHARE,
    "safety": _SHARE,
    "tokens": _AMOUNT,
    "stale": _AMOUNT,
    "quality_delta": _CHANGE,
    "safety_delta": _CHANGE,
}
_STATE = ("kind", "group", "status", "source", "trust")
#: Every combination of those features that an event can give.
_STATES = {
    ("safety_label", "safety_notes", "active", "policy", "trusted"),
    *(("failure", "resolved_failure_notes", "resolved", s, TRUST[s]) for s in get_args(Source)),
    *(
        (kind, group, status, source, status if status == "quarantined" else TRUST[source])
        for kind, (group, _) in KINDS.items()
        for status in ("active", "superseded", "quarantined")
        for source in get_args(Source)
    ),
}


def schema_valid(data: Dataset) -> Iterator[Finding]:
    """Every line is strict JSON, with the fields, the values and the version of the format."""
    yield from data.malformed
    files = data.files
    needed = [
        (files.rows, data.rows),
        (files.telemetry, data.telemetry),
        (files.targets, data.targets),
    ]
    for path, lines in needed:
        if path and not lines:
            yield Finding(path, 1, "holds no rows")
    yield from _misshapen(data.rows, TrainingRow)
    yield from _misshapen(data.targets, TargetRow)
    yield from _misshapen(data.pairs, PairRow)
    yield from _repeated(data.rows, ROW_KEY)
    yield from _repeated(data.rows, ("fixture_id", "candidate_id"))
    yield from _repeated(data.targets, ROW_KEY)
    yield from _repeated(data.pairs, PAIR_KEY)
    yield from _wrong_schema_versions(data.targets, data.target_schema_version)
    if data.is_native:
        yield from _wrong_schema_versions(data.pairs, data.target_schema_version)
        yield from _wrong_format_versions(data.rows + data.telemetry)
        yield from _repeated(data.telemetry, RUN_KEY)
    for entry in data.group_values:
        if entry.name("group") not in GROUPS:
            yield entry.finding(f"{brief(entry.name('group'))} is not one of the twelve groups")
        if entry.data.get("label", "unknown") not in LABELS:
            yield entry.finding(
                f"the label {brief(entry.data['label'])} is none of {', '.join(LABELS)}"
            )


def _misshapen(lines: list[Line], shape: type[BaseModel]) -> Iterator[Finding]:
    for line in lines:
        try:
            shape.model_validate(line.data)
        except ValidationError as error:
            yield line.finding(explain(error))


def _repeated(lines: list[Line], keys: tuple[str, ...]) -> Iterator[Finding]:
    seen: dict[tuple[str, ...], Line] = {}
    for line in lines:
        identity = line.identity(keys)
        if any(identity) and (first := seen.setdefault(identity, line)) is not line:
            yield line.finding(f"repeats the {' and '.join(keys)} of line {first.line}")


def _wrong_schema_versions(lines: list[Line], wanted: int) -> Iterator[Finding]:
    for line in lines:
        if (found := line.number("schema_version")) is None:
            continue
        if found != wanted:
            yield line.finding(f"schema_version is {found}, but {wanted} is asked for")
        elif found != TARGET_SCHEMA_VERSION:
            yield line.finding(f"schema_version is {found}; only {TARGET_SCHEMA_VERSION} is known")


def _wrong_format_versions(lines: list[Line]) -> Iterator[Finding]:
    for line in lines:
        if (found := line.data.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
            yield line.finding(f"format_version is {brief(found)}; only {FORMAT_VERSION} is known")


def values_possible(data: Dataset) -> Iterator[Finding]:
    """Every number is within its range, and a row's label and features fit together."""
    for row in data.rows:
        label, utility = row.name("label"), row.number("utility")
        is_odd = data.is_native and (label == "unknown") != (utility is None)
        if is_odd or (label == "helpful" and (utility or 0) < 0):
            yield row.finding(f"the label is {brief(label)}, with a utility of {brief(utility)}")
    if not data.is_native:
        return
    for row in data.rows:
        yield from _out_of_range(row, row.features, _FEATURE_RANGES)
        if (state := tuple(map(row.feature, _STATE))) not in _STATES:
            yield row.finding(f"no event gives the {', '.join(_STATE)} {brief(' '.join(state))}")
        elif row.features.get("is_hard") and row.feature("kind") != "constraint":
            yield row.finding("is_hard is true, but only a constraint can be hard")
    for run in data.telemetry:
        yield from _out_of_range(run, run.data, _RUN_RANGES)


def _out_of_range(
    line: Line, fields: Json, ranges: Mapping[str, tuple[float, float]]
) -> Iterator[Finding]:
    for key, (low, high) in ranges.items():
        if key in fields and ((n := as_number(fields[key])) is None or not low <= n <= high):
            yield line.finding(f"{key} is {brief(fields[key])}, not a number from {low} to {high}")


def utilities_present(data: Dataset) -> Iterator[Finding]:
    """At least one row, and at least one target, has a utility."""
    if all(row.number("utility") is None for row in data.rows):
        yield data.about_rows("no row has a utility")
    if data.files.targets and all(t.number("marginal_utility") is None for t in data.targets):
        yield Finding(data.files.targets, 1, "no target has a marginal_utility")


def visibility_known(data: Dataset) -> Iterator[Finding]:
    """At least one visibility target is known."""
    if data.files.targets and all(t.visibility in ("unknown", "") for t in data.targets):
        yield Finding(data.files.targets, 1, "every visibility_target is unknown")
