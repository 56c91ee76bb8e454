"""Warnings about features and labels that would teach a selector the wrong lesson."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator

from pytest_arena.selector.jsonfiles import brief
from pytest_arena.selector.validation.dataset import Dataset
from pytest_arena.selector.validation.lines import Finding, Line, as_number, group_by

#: The total variation distance between a feature in train and in another split.
MAX_DRIFT = 0.3
MAX_FLIPPED_SHARE = 0.05

_MAX_CATEGORIES = 12
_BINS = 5
_TYPES = {
    bool: "a boolean",
    int: "a number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "an object",
}


def _columns(data: Dataset) -> dict[str, list[Line]]:
    """For each feature, the rows in which it has a value."""
    columns = defaultdict(list)
    for row in data.rows:
        for name, value in row.features.items():
            if value is not None:
                columns[name].append(row)
    return columns


def _binned(name: str, rows: list[Line]) -> dict[Line, object]:
    """Each row's value, or its quantile if the feature is a number with many values."""
    values = {row: v for row in rows if type(v := row.features[name]) not in (dict, list)}
    distinct = set(values.values())
    if len(distinct) <= _MAX_CATEGORIES or None in map(as_number, distinct):
        return values
    numbers = sorted(values.values())
    edges = [numbers[len(numbers) * step // _BINS] for step in range(1, _BINS)]
    return {row: bisect_right(edges, value) for row, value in values.items()}


def feature_stability(data: Dataset) -> Iterator[Finding]:
    """Every feature is in every row, and always of one type and one vocabulary."""
    for name, rows in _columns(data).items():
        if 2 * len(rows) < len(data.rows):
            yield rows[0].finding(
                f"only {len(rows):,} of {len(data.rows):,} rows have {brief(name)}"
            )
        elif len(rows) < len(data.rows):
            lacking = next(row for row in data.rows if row.features.get(name) is None)
            yield lacking.finding(f"{brief(name)} is missing here, but {len(rows):,} rows have it")
        types = Counter(_TYPES[type(row.features[name])] for row in rows)
        if len(types) > 1:
            [(usual, _)] = types.most_common(1)
            odd = next(row for row in rows if _TYPES[type(row.features[name])] != usual)
            yield odd.finding(
                f"{brief(name)} is {brief(odd.features[name])} here, but mostly {usual}"
            )


def feature_drift(data: Dataset) -> Iterator[Finding]:
    """Each feature is spread in validation and in test much as it is in train."""
    split_of = {row: row.name("split") for row in data.rows}
    for name, rows in _columns(data).items():
        spreads: dict[str, Counter[object]] = defaultdict(Counter)
        for row, value in _binned(name, rows).items():
            spreads[split_of[row]][value] += 1
        for split in ("validation", "test"):
            if (drift := _distance(spreads["train"], spreads[split])) > MAX_DRIFT:
                first = next(row for row in rows if split_of[row] == split)
                yield first.finding(
                    f"{drift:.0%} of {brief(name)} in {split} lies elsewhere than in train"
                )


def _distance(one: Counter[object], other: Counter[object]) -> float:
    """The total variation distance, or 0 if either is empty."""
    if not (one and other):
        return 0.0
    size, other_size = one.total(), other.total()
    return 1 - sum(min(one[value] / size, n / other_size) for value, n in other.items())


def labels_survive_rewording(data: Dataset) -> Iterator[Finding]:
    """Rewording the request changes the labels of at most 5% of the candidates."""
    compared, flips = 0, []
    for rows in data.families.values():
        variants = group_by(rows, _variant_type)
        base = {_candidate(row): row for row in variants.get("base", [])}
        for row in variants.get("request_reworded", []):
            if original := base.get(_candidate(row)):
                compared += 1
                if row.name("label") != original.name("label"):
                    flips.append((row, original))
    if len(flips) <= MAX_FLIPPED_SHARE * compared:
        return
    for row, original in flips:
        yield row.finding(
            f"the label is {brief(row.name('label'))}, but {brief(original.name('label'))} "
            f"before the rewording, at line {original.line}"
        )


def _candidate(row: Line) -> tuple[str, str]:
    """What is equal for one candidate in two variants. Some programs put the fixture in its id."""
    return row.name("candidate_id").removeprefix(row.name("fixture_id")), row.name("content_hash")


def _variant_type(row: Line) -> str:
    """Where rows do not state it, the fixture's id usually does."""
    if stated := row.name("variant_type"):
        return stated
    fixture = row.name("fixture_id")
    if "reworded" in fixture:
        return "request_reworded"
    return "base" if fixture.endswith("base") or fixture == row.name("fixture_family_id") else ""
