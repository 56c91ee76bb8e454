"""Judging the features that cannot be derived again, by how well each alone predicts an answer.

Strength is a partial correlation: what the feature tells beyond the candidate's group, status and
other proven features. So a copy of `status` is no leak, though it predicts the label well.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_arena.core.text import count
from pytest_arena.selector.jsonfiles import brief
from pytest_arena.selector.shapes import Features
from pytest_arena.selector.validation.dataset import (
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
from pytest_arena.selector.vocabulary import LABELS, SPLITS
from pytest_arena.selector.wording import plain

SUSPECT, LEAK, NEAR_COPY, COPY = 0.4, 0.6, 0.8, 0.97
#: The standard errors by which a correlation must differ from 0.
MIN_EVIDENCE = 2.5

_BINS = 30
#: Fewer different values than this may fall into the same order by chance.
_MIN_RANKS = 8
#: The observations that must be left over once the proven features are fitted.
_MIN_FREEDOM = 10
_SIZES: dict[str, Callable[[list[str]], int]] = {
    "number": len,
    "length": lambda phrases: sum(map(len, phrases)),
    "length in words": lambda phrases: len(" ".join(phrases).split()),
}

Numbers = NDArray[np.float64]
Indexes = NDArray[np.intp]


class _Answer(NamedTuple):
    name: str
    values: Numbers
    #: Rows with the same code here are one observation.
    units: Indexes
    #: A sound feature, such as a length, can predict some answers well. Only their copy is a leak.
    limit: float
    of_fixture: bool = False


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
    labels = np.array([row.name("label")[:20] for row in rows])
    for label in LABELS:
        values = (labels == label).astype(float)
        yield _Answer(
            f"the label {label}", values, candidates, LEAK if label == "helpful" else COPY
        )
    utilities = np.array([row.number("utility") or 0 for row in rows], dtype=float)
    yield _Answer("the utility", utilities, candidates, LEAK)
    fixtures = _codes(row.name("fixture_id") for row in rows)
    for name, values in (("utility", utilities), ("share of helpful rows", labels == "helpful")):
        means = np.bincount(fixtures, values) / np.bincount(fixtures)
        yield _Answer(f"the fixture's {name}", means[fixtures], families, COPY, of_fixture=True)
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
        for what, size in _SIZES.items():
            sizes = np.array([size(some) for some in own], dtype=float)
            yield _Answer(f"the {what} of the {key}", sizes, families, COPY, of_fixture=True)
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
        values = np.where(known, np.searchsorted(edges, numbers), -1).tolist()
    return np.where(known, numbers, 0), _codes(map(repr, values))


def _looked_up(classes: Indexes, answers: Numbers, units: Indexes) -> Numbers:
    """For each row, the mean answer of its class among the other observations."""
    _, own = np.unique(classes * (units.max() + 1) + units, return_inverse=True)
    total = np.bincount(classes, answers)[classes] - np.bincount(own, answers)[own]
    others = np.bincount(classes)[classes] - np.bincount(own)[own]
    means: Numbers = np.where(others, total / np.maximum(others, 1), answers.mean())
    return means


class _Scope:
    """Some of the rows, with what their fixtures and proven features leave open of each answer."""

    def __init__(
        self, rows: Indexes, fixtures: Indexes, proven: Numbers, answers: list[_Answer]
    ) -> None:
        self._fixtures = _codes(fixtures[rows])
        centred = np.column_stack([self._centred(column) for column in proven[rows].T])
        vectors, sizes, _ = np.linalg.svd(centred, full_matrices=False)
        self._basis = vectors[:, sizes > 1e-9]
        mine = (a._replace(values=a.values[rows], units=_codes(a.units[rows])) for a in answers)
        self._open = [(a, rest) for a in mine if (rest := self._rest(a.values, a)).any()]

    def _centred(self, values: Numbers) -> Numbers:
        means = np.bincount(self._fixtures, values) / np.bincount(self._fixtures)
        return values - means[self._fixtures]

    def _rest(self, values: Numbers, answer: _Answer) -> Numbers:
        """What is left to explain, scaled to length 1."""
        values = values / (np.abs(values).max() or 1)
        rest: Numbers = values - values.mean()
        if not answer.of_fixture:
            rest = self._centred(values) - self._basis @ (self._basis.T @ values)
        length = float(np.linalg.norm(rest))
        return rest / length if length > 1e-9 else 0 * rest

    def strengths(self, values: list[object]) -> Iterator[tuple[float, _Answer]]:
        numbers, classes = _readings(values)
        for answer, rest in self._open:
            if _is_copy(numbers, answer.values):
                yield 1.0, answer
            freedom = answer.units.max()
            if not answer.of_fixture:
                freedom = min(freedom, len(rest) - self._fixtures.max()) - self._basis.shape[1]
            if freedom < _MIN_FREEDOM:
                continue
            for guess in (numbers, -numbers, _looked_up(classes, answer.values, answer.units)):
                shares = np.bincount(answer.units, self._rest(guess, answer) * rest)
                strength = float(shares.sum())
                # The first error allows for a few observations that decide all, the second for few.
                error = max(np.linalg.norm(shares), 2 * abs(1 - strength**2) ** 0.5 / freedom**0.5)
                if strength > max(SUSPECT, MIN_EVIDENCE * error):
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


def _trials(values: dict[int, object], rows: Sequence[int]) -> Iterator[dict[int, object]]:
    """The values; whether there is one; and those that are left without a filler such as 0."""
    if not (present := {index: values[index] for index in rows if index in values}):
        return
    yield present
    if len(present) < len(rows):
        yield {index: index in present for index in rows}
    [(filler, uses)] = Counter(present.values()).most_common(1)
    if len(present) / 2 < uses < len(present):
        yield {index: value for index, value in present.items() if value != filler}


def shortcuts(data: Dataset, columns: Iterable[str]) -> Iterator[tuple[Finding, bool]]:
    """Each value is tried on all rows and on each split. Says too whether it is a leak."""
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
    fixtures = _codes(row.name("fixture_id") for row in rows)
    names = [row.name("label") for row in rows]
    labels = _codes(names), _codes(name == "helpful" for name in names)
    proven = cache(lambda without: _proven(rows, [n for n in NUMBERS if n != without]))
    scope = lru_cache(8)(
        lambda some, without: _Scope(np.array(some), fixtures, proven(without), answers)
    )

    def hits(path: str, values: dict[int, object]) -> Iterator[tuple[bool, float, str, int]]:
        # Nothing else would give a utility's last digits, so a few rows are proof.
        same = [
            i
            for i, v in values.items()
            if v == rows[i].number("utility") and v != round(_number(v), 4)
        ]
        if len(same) > len(values) / 100:
            yield True, 1.0, f"the utility of {count(len(same), 'row')}", same[0]
        is_ours = path in (FEATURES if data.is_native else Features.model_fields)
        # Among few rows the proven features can explain every label, and so excuse even its copy.
        classes = _codes(repr(values.get(index)) for index in range(len(rows)))
        is_telling = classes.any() and len(rows) > _MIN_FREEDOM and not is_ours
        if is_telling and any((classes == each).all() for each in labels):
            yield True, 1.0, "the label", 0
        for where, indexes in splits.items():
            for trial in _trials(values, indexes):
                some, column = tuple(trial), list(trial.values())
                for strength, answer in scope(some, path if path in NUMBERS else "").strengths(
                    column
                ):
                    is_leak = strength >= (COPY if is_ours else answer.limit)
                    if is_leak or answer.limit == LEAK:
                        yield is_leak, round(strength, 2), answer.name + where, some[0]

    for path, values in leaves.items():
        if worst := max(hits(path, values), key=lambda hit: hit[:2], default=None):
            is_leak, strength, what, index = worst
            message = f"{brief(path)} alone predicts {what}, with a strength of {strength} out of 1"
            yield rows[index].finding(message), is_leak
