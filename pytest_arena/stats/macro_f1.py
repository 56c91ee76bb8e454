"""The mean of the classes' F1 scores. It is no mean over samples, so it has methods of its own."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from math import fsum, sqrt
from typing import Any, NamedTuple

from pytest_arena.stats.comparison import MAX_DRAWN, TOLERANCE, Difference, normal_limit
from pytest_arena.stats.intervals import Case, effective_count, t_quantile, wilson

_DRAWS = 5_000
_NUMBERS_AT_ONCE = 100_000


class Guess(NamedTuple):
    label: str
    #: Empty where the answer was no label. That is a miss, but no prediction.
    predicted: str


#: One run's guesses for a case.
_Side = tuple[Guess, ...]


class _Classes:
    def __init__(self, guesses: Counter[Guess]) -> None:
        #: How often each class is the label or the prediction, and how often rightly.
        self.named: Counter[str] = Counter()
        self.right: Counter[str] = Counter()
        for guess, times in guesses.items():
            for name in filter(None, guess):
                self.named[name] += times
                if guess.label == guess.predicted:
                    self.right[name] += times
        self._sum = fsum(self.right[name] / times for name, times in self.named.items())
        self.f1 = self._sum / max(len(self.named), 1)

    def f1_without(self, guesses: Iterable[Guess]) -> float:
        part, total, count = _Classes(Counter(guesses)), self._sum, len(self.named)
        for name, times in part.named.items():
            total -= self.right[name] / self.named[name]
            if left := self.named[name] - times:
                total += (self.right[name] - part.right[name]) / left
            else:
                count -= 1
        return total / count if count else self.f1


def macro_f1(guesses: Iterable[Guess]) -> float:
    """Over the classes that are some sample's label or prediction."""
    return _Classes(Counter(guesses)).f1


def macro_f1_interval(guesses: Sequence[tuple[Hashable, Guess]]) -> tuple[float, float]:
    """Wilson's interval, at the size that the jackknife gives. Each guess comes with its case.

    A rare class that happens to have no miss shows no variance, so the size is at most what the
    counts of the classes allow. Rare classes also bias the score, so the interval reaches as far
    again on the side that the jackknife points to.
    """
    grouped = defaultdict(list)
    for case, guess in guesses:
        grouped[case].append(guess)
    cases = Counter(map(tuple, grouped.values()))
    grouped.clear()
    share, without = _leaving_out(cases.items())
    bias, variance = _jackknife(share, [(without[case], times) for case, times in cases.items()])
    true = Counter(guess.label for _, guess in guesses)
    most = len(true) ** 2 / fsum(1 / times for times in true.values())
    count = effective_count([Case(0, len(case)) for case in cases.elements()])
    worth = most * count / len(guesses)
    if variance > TOLERANCE**2:
        worth = min(share * (1 - share) / variance, most)
    ends = [*wilson(share, worth), *wilson(min(max(share - bias, 0.0), 1.0), worth)]
    return min(ends), max(ends)


def macro_f1_difference(paired: Iterable[tuple[list[Guess], list[Guess]]]) -> Difference:
    """From each case's old and new guesses: a permutation test, and the jackknife's interval."""
    kinds = Counter((tuple(sorted(old)), tuple(sorted(new))) for old, new in paired)
    before, old = _leaving_out([(case, times) for (case, _), times in kinds.items()])
    after, new = _leaving_out([(case, times) for (_, case), times in kinds.items()])
    delta, count = after - before, kinds.total()
    left_out = [(new[b] - old[a], times) for (a, b), times in kinds.items()]
    _, variance = _jackknife(delta, left_out)
    # As for a mean, two more cases stand for the changes that a small sample may have missed.
    error = sqrt(variance + 2 / count**2)
    reach = t_quantile(count - 1) * error
    low, high = max(delta - reach, -1.0), min(delta + reach, 1.0)
    # Each case's part in the difference, whose sign a swap would flip. A rare class has large ones.
    parts = [(delta - value + delta / count, times) for value, times in left_out]
    squares, fourths = (fsum(part**power * times for part, times in parts) for power in (2, 4))
    is_spread = squares**2 > MAX_DRAWN * fourths
    p_value = normal_limit(delta, squares) if is_spread else _swap_test(kinds, delta)
    return Difference(delta, low, high, error, p_value, "paired permutation")


def _leaving_out(cases: Collection[tuple[_Side, int]]) -> tuple[float, dict[_Side, float]]:
    """The score, and what it would be without each case. Each comes with how often it occurs."""
    guesses = Counter[Guess]()
    for case, times in cases:
        for guess in case:
            guesses[guess] += times
    classes = _Classes(guesses)
    return classes.f1, {case: classes.f1_without(case) for case in dict(cases)}


def _jackknife(whole: float, left_out: Sequence[tuple[float, int]]) -> tuple[float, float]:
    """A figure's bias and variance, from each value that it takes without a case, and how often."""
    count = sum(times for _, times in left_out)
    centre = fsum(value * times for value, times in left_out) / count
    spread = fsum((value - centre) ** 2 * times for value, times in left_out) / count
    return (count - 1) * (centre - whole), (count - 1) * spread


def _swap_test(kinds: Counter[tuple[_Side, _Side]], delta: float) -> float:
    """How often as large a difference arises if each case's two sides are swapped at random.

    Cases that are alike are drawn together, so the time hardly grows with the table.
    """
    if not (changed := sorted(kind for kind in kinds if kind[0] != kind[1])):
        return 1.0
    import numpy as np

    names = {name for kind in kinds for side in kind for guess in side for name in guess} - {""}
    column = {name: position for position, name in enumerate(sorted(names))}

    def cells(side: _Side) -> list[int]:
        """Where it adds to the totals: how often each class is named, then how often rightly."""
        named = [column[name] for guess in side for name in guess if name]
        right = [column[label] for label, predicted in side if label and label == predicted]
        return named + [len(names) + each for each in right] * 2

    def f1(totals: Any) -> Any:
        named, right = np.split(totals, 2, axis=-1)
        return (right / np.maximum(named, 1)).sum(axis=-1) / (named > 0).sum(axis=-1)

    totals = [[0] * 2 * len(names) for _ in range(2)]
    for kind, times in kinds.items():
        for total, side in zip(totals, kind, strict=True):
            for cell in cells(side):
                total[cell] += times
    old, new = np.array(totals)
    # What each kind's swap moves: a sparse matrix, whose entries are sorted by their columns.
    moves: Counter[tuple[int, int]] = Counter()
    for row, (before, after) in enumerate(changed):
        moves.update((cell, row) for cell in cells(after))
        moves.subtract((cell, row) for cell in cells(before))
    entries = sorted((*place, step) for place, step in moves.items() if step) or [(0, 0, 0)]
    columns, rows, steps = np.array(entries).T.copy()
    columns, starts = np.unique(columns, return_index=True)
    sizes = np.array([kinds[kind] for kind in changed])
    batch = max(_NUMBERS_AT_ONCE // (len(rows) + len(old)), 1)
    generator, as_large = np.random.default_rng(0), 0
    for done in range(0, _DRAWS, batch):
        swapped = generator.binomial(sizes, 0.5, (min(batch, _DRAWS - done), len(changed)))
        moved = np.zeros((len(swapped), len(old)))
        moved[:, columns] = np.add.reduceat(swapped.take(rows, axis=1) * steps, starts, axis=1)
        by_chance = f1(new - moved) - f1(old + moved)
        as_large += int((np.abs(by_chance) >= abs(delta) - TOLERANCE).sum())
    return (1 + as_large) / (1 + _DRAWS)
