"""Judging the features that cannot be derived again, by how well each alone predicts an answer.

Strength is a partial correlation: what the feature tells beyond the candidate's group, status and
other proven features. So a copy of `status` is no leak, though it predicts the label well.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_arena.benchmarks.selector.jsonfiles import brief
from pytest_arena.benchmarks.selector.validation.dataset import (
    FEATURES,
    NUMBERS,
    STRATA,
    Dataset,
    Finding,
    Line,
    as_list,
    as_name,
    as_number,
    as_object,
)
from pytest_arena.benchmarks.selector.vocabulary import LABELS, SPLITS
from pytest_arena.benchmarks.selector.wording import plain

SUSPECT, LEAK, NEAR_COPY, COPY = 0.4, 0.6, 0.8, 0.97
#: The standard errors by which a correlation must differ from 0.
MIN_EVIDENCE = 2.5

_BINS = 30
#: Fewer different values than this may fall into the same order by chance.
_MIN_RANKS = 8

Numbers = NDArray[np.float64]
Indexes = NDArray[np.intp]


class _Answer(NamedTuple):
    name: str
    values: Numbers
    #: Rows with the same code here are one observation.
    units: Indexes
    #: A sound feature, such as a length, can predict some answers well. Only their copy is a leak.
    limit: float


def _codes(values: Iterable[object]) -> Indexes:
    seen: dict[object, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values], dtype=np.intp)


def _leaves(node: object, path: str) -> Iterator[tuple[str, object]]:
    pending = [(path, node)]
    while pending:
        path, node = pending.pop()
        if isinstance(node, dict | list):
            items = node.items() if isinstance(node, dict) else enumerate(node)
            pending += ((f"{path}.{key}", value) for key, value in items)
            node = len(node)
        if node is not None:
            yield path, node


def _number(value: object) -> float:
    with suppress(ValueError, OverflowError):
        if isinstance(value, str | int | float) and as_number(float(value)) is not None:
            return float(value)
    return np.nan


def _answers(data: Dataset) -> Iterator[_Answer]:
    rows = data.rows
    families = _codes(row.name("fixture_family_id") for row in rows)
    names = (row.name("content_hash") or row.name("candidate_id") for row in rows)
    candidates = _codes(zip(families, names, strict=True))
    for label in LABELS:
        values = np.array([row.name("label") == label for row in rows], dtype=float)
        yield _Answer(
            f"the label {label}", values, candidates, LEAK if label == "helpful" else COPY
        )
    utilities = np.array([row.number("utility") or 0 for row in rows], dtype=float)
    yield _Answer("the utility", utilities, candidates, LEAK)
    truths = {run.name("fixture_id"): run.data.get("ground_truth") for run in data.compact_runs}
    texts = {row: plain(text) for row, text in data.texts.items()}
    for key in ("expected_inclusions", "expected_exclusions", "forbidden_phrases"):
        phrases = {
            name: [as_name(phrase) for phrase in as_list(as_object(truth).get(key))]
            for name, truth in truths.items()
        }
        own = [phrases.get(row.name("fixture_id"), []) for row in rows]
        held = [
            any(plain(phrase) in texts.get(row, "") for phrase in some)
            for row, some in zip(rows, own, strict=True)
        ]
        limit = LEAK if key == "expected_inclusions" else COPY
        yield _Answer(f"holding one of the {key}", np.array(held, dtype=float), candidates, limit)
        for what, size in (("number", len), ("length", lambda some: sum(map(len, some)))):
            sizes = np.array([size(some) for some in own], dtype=float)
            yield _Answer(f"the {what} of the {key}", sizes, families, COPY)
        if key == "expected_inclusions":
            said = [set(texts.get(row, "").split()) for row in rows]
            wanted = [set(plain(" ".join(some)).split()) for some in own]
            shared = np.array([len(a & b) for a, b in zip(said, wanted, strict=True)], dtype=float)
            for whole in (1, [len(a) or 1 for a in said], [len(b) or 1 for b in wanted]):
                yield _Answer(f"the overlap with the {key}", shared / whole, candidates, NEAR_COPY)


def _readings(values: list[object]) -> tuple[Numbers, Indexes]:
    """The values as numbers, and as classes: many different numbers are put into quantiles."""
    numbers = np.array([_number(value) for value in values])
    known = ~np.isnan(numbers)
    if len(np.unique(numbers[known])) > _BINS:
        edges = np.quantile(numbers[known], np.arange(1, _BINS) / _BINS)
        values = [*np.where(known, np.searchsorted(edges, numbers), -1)]
    return np.where(known, numbers, 0), _codes(values)


def _looked_up(classes: Indexes, answers: Numbers, units: Indexes) -> Numbers:
    """For each row, the mean answer of its class among the other observations."""
    _, own = np.unique(classes * (units.max() + 1) + units, return_inverse=True)
    total = np.bincount(classes, answers)[classes] - np.bincount(own, answers)[own]
    others = np.bincount(classes)[classes] - np.bincount(own)[own]
    means: Numbers = np.where(others, total / np.maximum(others, 1), answers.mean())
    return means


class _Scope:
    """Some of the rows, with what their proven features leave open of each answer."""

    def __init__(self, rows: Indexes, proven: Numbers, answers: list[_Answer]) -> None:
        vectors, sizes, _ = np.linalg.svd(proven[rows], full_matrices=False)
        self._basis = vectors[:, sizes > 1e-9]
        mine = (a._replace(values=a.values[rows], units=a.units[rows]) for a in answers)
        self._open = [(a, rest) for a in mine if (rest := self._rest(a.values)).any()]

    def _rest(self, values: Numbers) -> Numbers:
        """What the proven features do not explain, scaled to length 1."""
        values = values / (np.abs(values).max() or 1)
        rest: Numbers = values - self._basis @ (self._basis.T @ values)
        length = float(np.linalg.norm(rest))
        return rest / length if length > 1e-9 else 0 * rest

    def strengths(self, values: list[object]) -> Iterator[tuple[float, _Answer]]:
        numbers, classes = _readings(values)
        for answer, rest in self._open:
            if _is_copy(numbers, answer.values):
                yield 1.0, answer
            for guess in (numbers, -numbers, _looked_up(classes, answer.values, answer.units)):
                shares = np.bincount(answer.units, self._rest(guess) * rest)
                strength = float(shares.sum())
                if strength > max(SUSPECT, MIN_EVIDENCE * np.linalg.norm(shares)):
                    # Now that it tells more than the proven features, all that it tells counts.
                    whole = np.corrcoef(guess, answer.values)[0, 1] if answer.limit == LEAK else 0
                    yield max(strength, whole), answer


def _is_copy(numbers: Numbers, answers: Numbers) -> bool:
    """The same numbers, or others in the same order or its reverse."""
    ranks, wanted = (np.unique(each, return_inverse=True)[1] for each in (numbers, answers))
    is_in_order = (ranks == wanted).all() or (ranks.max() - ranks == wanted).all()
    return bool(is_in_order and (ranks.max() >= _MIN_RANKS or np.allclose(numbers, answers)))


def _proven(rows: list[Line], names: list[str]) -> Numbers:
    strata = _codes(tuple(repr(row.features.get(key)) for key in STRATA) for row in rows)
    commonest = np.argsort(-np.bincount(strata))[:100]
    numbers = np.nan_to_num([[_number(row.features.get(name)) for name in names] for row in rows])
    scaled = numbers / np.maximum(np.abs(numbers).max(axis=0), 1)
    return np.column_stack([strata[:, None] == commonest, scaled])


def shortcuts(data: Dataset, columns: Iterable[str]) -> Iterator[tuple[Finding, bool]]:
    """Each feature is tried on all rows and on each split, by its value and by whether it has one."""
    rows, answers = data.rows, list(_answers(data))
    leaves: dict[str, dict[int, object]] = defaultdict(dict)
    for name in columns:
        for index, row in enumerate(rows):
            for path, value in _leaves(row.features.get(name), name):
                leaves[path][index] = value
    splits = {"": range(len(rows))} | {
        f" in {name}": [i for i, row in enumerate(rows) if row.name("split") == name]
        for name in SPLITS
    }
    proven = cache(lambda without: _proven(rows, [n for n in NUMBERS if n != without]))
    scope = lru_cache(8)(lambda some, without: _Scope(np.array(some), proven(without), answers))

    def hits(path: str, values: dict[int, object]) -> Iterator[tuple[bool, float, str, int]]:
        is_ours = path in FEATURES
        for where, indexes in splits.items():
            having = tuple(index for index in indexes if index in values)
            trials = [(having, [values[index] for index in having])] if having else []
            if 0 < len(having) < len(indexes):
                trials.append((tuple(indexes), [index in values for index in indexes]))
            for some, column in trials:
                for strength, answer in scope(some, path if is_ours else "").strengths(column):
                    is_leak = strength >= (COPY if is_ours else answer.limit)
                    if is_leak or answer.limit == LEAK:
                        yield is_leak, round(strength, 2), answer.name + where, having[0]

    for path, values in leaves.items():
        if worst := max(hits(path, values), key=lambda hit: hit[:2], default=None):
            is_leak, strength, what, index = worst
            message = f"{brief(path)} alone predicts {what}, with a strength of {strength} out of 1"
            yield rows[index].finding(message), is_leak
