"""Judging the features that cannot be derived again, by how well each alone predicts an answer.

An *answer* is something that a selector must not be told, such as a row's label. A feature's
*strength* is a partial correlation: what it tells beyond the candidate's group, status and other
proven features. So a copy of `status` is no leak, though it predicts the label well.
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
    NUMBER_FEATURES,
    RULE_FEATURES,
    Dataset,
    Shortcut,
)
from pytest_arena.selector.validation.lines import Line, as_number
from pytest_arena.selector.vocabulary import LABELS, SPLITS, TRUTH_KEYS
from pytest_arena.selector.wording import plain

#: Strengths. The first gives a warning, and each of the others is the limit for some answers.
SUSPECT, LEAK, NEAR_COPY, COPY = 0.4, 0.6, 0.8, 0.97
#: The standard errors by which a correlation must differ from 0.
MIN_EVIDENCE = 2.5

_BINS = 30
_MAX_COMBINATIONS = 100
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
    #: The strength from which a feature leaks it. A sound feature, such as a length, can predict
    #: most answers well, so only their copy is a leak.
    limit: float = COPY
    #: Whether it is the same for all the rows of a fixture.
    of_fixture: bool = False

    @property
    def is_main(self) -> bool:
        """Whether it is what a selector is trained to predict, so that less than a leak warns."""
        return self.limit <= LEAK


def _codes(values: Iterable[object]) -> Indexes:
    """A number for each value: 0 for the first and its equals, 1 for the next, and so on."""
    seen: dict[object, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values], dtype=np.intp)


def _leaves(node: object, path: str) -> Iterator[tuple[str, object]]:
    """Each value in a nested feature, by its path. A list or an object stands for its length."""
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
    labels = np.array([row.name("label") for row in rows], dtype=object)
    for label in LABELS:
        limit = LEAK if label == "helpful" else COPY
        yield _Answer(f"the label {label}", (labels == label).astype(float), candidates, limit)
    utilities = np.array([row.number("utility") or 0 for row in rows], dtype=float)
    yield _Answer("the utility", utilities, candidates, LEAK)
    fixtures = _codes(row.name("fixture_id") for row in rows)
    for name, values in (("utility", utilities), ("share of helpful rows", labels == "helpful")):
        means = np.bincount(fixtures, values) / np.bincount(fixtures)
        yield _Answer(f"the fixture's {name}", means[fixtures], families, of_fixture=True)
    yield from _answers_in_phrases(data, candidates, families)


def _answers_in_phrases(data: Dataset, candidates: Indexes, families: Indexes) -> Iterator[_Answer]:
    rows = data.rows
    texts = {row: plain(text) for row, text in data.texts.items()}
    for key in TRUTH_KEYS:
        phrases = {run.name("fixture_id"): run.phrases(key) for run in data.compact_runs}
        own = [phrases.get(row.name("fixture_id"), []) for row in rows]
        held = [
            any(plain(phrase) in texts.get(row, "") for phrase in some)
            for row, some in zip(rows, own, strict=True)
        ]
        limit = LEAK if key == "expected_inclusions" else COPY
        yield _Answer(f"holding one of the {key}", np.array(held, dtype=float), candidates, limit)
        for what, size in _SIZES.items():
            sizes = np.array([size(some) for some in own], dtype=float)
            yield _Answer(f"the {what} of the {key}", sizes, families, of_fixture=True)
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


def _class_means(classes: Indexes, answers: Numbers, units: Indexes) -> Numbers:
    """For each row, the mean answer of its class among the other observations."""
    _, own = np.unique(classes * (units.max() + 1) + units, return_inverse=True)
    total = np.bincount(classes, answers)[classes] - np.bincount(own, answers)[own]
    others = np.bincount(classes)[classes] - np.bincount(own)[own]
    means: Numbers = np.where(others, total / np.maximum(others, 1), answers.mean())
    return means


class _Subset:
    """Some of the rows, with what their fixtures and proven features leave open of each answer."""

    def __init__(
        self, rows: Indexes, fixtures: Indexes, proven: Numbers, answers: list[_Answer]
    ) -> None:
        self._fixtures = _codes(fixtures[rows])
        centred = np.column_stack([self._centred(column) for column in proven[rows].T])
        vectors, sizes, _ = np.linalg.svd(centred, full_matrices=False)
        self._basis = vectors[:, sizes > 1e-9]
        own = (a._replace(values=a.values[rows], units=_codes(a.units[rows])) for a in answers)
        #: The answers that are not fully explained, each with its residuals.
        self._open = [(a, rest) for a in own if (rest := self._residuals(a.values, a)).any()]

    def _centred(self, values: Numbers) -> Numbers:
        """Less each fixture's mean."""
        means = np.bincount(self._fixtures, values) / np.bincount(self._fixtures)
        return values - means[self._fixtures]

    def _residuals(self, values: Numbers, answer: _Answer) -> Numbers:
        """What the fixtures and the proven features do not explain, scaled to length 1."""
        values = values / (np.abs(values).max() or 1)
        rest: Numbers = values - values.mean()
        if not answer.of_fixture:
            rest = self._centred(values) - self._basis @ (self._basis.T @ values)
        length = float(np.linalg.norm(rest))
        return rest / length if length > 1e-9 else np.zeros_like(rest)

    def strengths(self, values: list[object]) -> Iterator[tuple[float, _Answer]]:
        """The answers that these values predict with enough evidence, each with the strength."""
        numbers, classes = _readings(values)
        for answer, rest in self._open:
            if _is_copy(numbers, answer.values):
                yield 1.0, answer
            freedom = answer.units.max()
            if not answer.of_fixture:
                freedom = min(freedom, len(rest) - self._fixtures.max()) - self._basis.shape[1]
            if freedom < _MIN_FREEDOM:
                continue
            for guess in (numbers, -numbers, _class_means(classes, answer.values, answer.units)):
                shares = np.bincount(answer.units, self._residuals(guess, answer) * rest)
                strength = float(shares.sum())
                # The first is large if a few observations decide all, the second if there are few.
                error = max(np.linalg.norm(shares), 2 * abs(1 - strength**2) ** 0.5 / freedom**0.5)
                if strength > max(SUSPECT, MIN_EVIDENCE * error):
                    # Now that it tells more than the proven features, all that it tells counts.
                    whole = np.corrcoef(guess, answer.values)[0, 1] if answer.is_main else 0
                    yield max(strength, whole), answer


def _is_copy(numbers: Numbers, answers: Numbers) -> bool:
    """The same numbers, or others in the same order or its reverse."""
    ranks, wanted = (np.unique(each, return_inverse=True)[1] for each in (numbers, answers))
    is_in_order = (ranks == wanted).all() or (ranks.max() - ranks == wanted).all()
    return bool(is_in_order and (ranks.max() >= _MIN_RANKS or np.allclose(numbers, answers)))


def _proven(rows: list[Line], names: list[str]) -> Numbers:
    """A column for each common combination of the rule's features, and one for each number."""
    combinations = _codes(
        tuple(repr(row.features.get(key)) for key in RULE_FEATURES) for row in rows
    )
    commonest = np.argsort(-np.bincount(combinations))[:_MAX_COMBINATIONS]
    numbers = np.nan_to_num([[_number(row.features.get(name)) for name in names] for row in rows])
    scaled = numbers / np.maximum(np.abs(numbers).max(axis=0), 1)
    return np.column_stack([combinations[:, None] == commonest, scaled])


def _views(values: dict[int, object], rows: Sequence[int]) -> Iterator[dict[int, object]]:
    """Ways to read a feature: its values; whether it has one; those that are no filler, like 0."""
    if not (present := {index: values[index] for index in rows if index in values}):
        return
    yield present
    if len(present) < len(rows):
        yield {index: index in present for index in rows}
    [(filler, uses)] = Counter(present.values()).most_common(1)
    if len(present) / 2 < uses < len(present):
        yield {index: value for index, value in present.items() if value != filler}


class _Prediction(NamedTuple):
    is_leak: bool
    strength: float
    answer: str
    #: The index of the row that the finding names.
    row: int


class _Predictor:
    """Finds what one value of a feature predicts, on all rows and on each split."""

    def __init__(self, data: Dataset) -> None:
        self._rows = rows = data.rows
        self._ours = FEATURES if data.is_native else Features.model_fields
        self._splits = {"": range(len(rows))} | {
            f" in {name}": [i for i, row in enumerate(rows) if row.name("split") == name]
            for name in SPLITS
        }
        labels = [row.name("label") for row in rows]
        self._labels = _codes(labels), _codes(label == "helpful" for label in labels)
        fixtures, answers = _codes(row.name("fixture_id") for row in rows), list(_answers(data))
        proven = cache(lambda but: _proven(rows, [n for n in NUMBER_FEATURES if n != but]))
        self._subset = lru_cache(8)(
            lambda some, but: _Subset(np.array(some), fixtures, proven(but), answers)
        )

    def predictions(self, path: str, values: dict[int, object]) -> Iterator[_Prediction]:
        """`values` are by the index of their row."""
        is_ours = path in self._ours
        if copied := self._copied_utilities(values):
            yield _Prediction(True, 1.0, f"the utility of {count(len(copied), 'row')}", copied[0])
        if not is_ours and self._copies_the_label(values):
            yield _Prediction(True, 1.0, "the label", 0)
        itself = path if path in NUMBER_FEATURES else None  # which must not explain itself away
        for where, indexes in self._splits.items():
            for view in _views(values, indexes):
                some = tuple(view)
                for strength, answer in self._subset(some, itself).strengths(list(view.values())):
                    is_leak = strength >= (COPY if is_ours else answer.limit)
                    if is_leak or answer.is_main:
                        yield _Prediction(is_leak, round(strength, 2), answer.name + where, some[0])

    def _copied_utilities(self, values: dict[int, object]) -> list[int]:
        """Nothing else would give a utility's last digits, so one row in a hundred is proof."""
        same = [
            index
            for index, value in values.items()
            if value == self._rows[index].number("utility") and value != round(_number(value), 4)
        ]
        return same if len(same) > len(values) / 100 else []

    def _copies_the_label(self, values: dict[int, object]) -> bool:
        """Among few rows the proven features may explain every label, so no strength shows this."""
        classes = _codes(repr(values.get(index)) for index in range(len(self._rows)))
        can_tell = classes.any() and len(classes) > _MIN_FREEDOM
        return bool(can_tell) and any((classes == each).all() for each in self._labels)


def shortcuts(data: Dataset, features: Iterable[str]) -> Iterator[Shortcut]:
    """For each value in these features, the worst thing that it predicts, if any."""
    leaves: dict[str, dict[int, object]] = defaultdict(dict)
    for name in features:
        for index, row in enumerate(data.rows):
            for path, value in _leaves(row.features.get(name), name):
                leaves[path][index] = value
    predictor = _Predictor(data)
    for path, values in leaves.items():
        if found := list(predictor.predictions(path, values)):
            worst = max(found, key=lambda each: (each.is_leak, each.strength))
            message = (
                f"{brief(path)} alone predicts {worst.answer}, "
                f"with a strength of {worst.strength} out of 1"
            )
            yield Shortcut(data.rows[worst.row].finding(message), worst.is_leak)
