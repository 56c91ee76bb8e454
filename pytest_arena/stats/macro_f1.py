"""The mean of the classes' F1 scores. It is no mean over samples, so it has methods of its own."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from math import fsum, sqrt
from typing import Any, NamedTuple

from pytest_arena.stats.comparison import TOLERANCE, Difference
from pytest_arena.stats.intervals import Case, effective_count, mean, t_quantile, wilson

_DRAWS = 5_000
_NUMBERS_AT_ONCE = 500_000


class Guess(NamedTuple):
    label: str
    #: Empty where the answer was no label. That is a miss, but no prediction.
    predicted: str


class _Classes:
    def __init__(self, guesses: Iterable[Guess]) -> None:
        #: How often each class is the label or the prediction, and how often rightly.
        self.named: Counter[str] = Counter()
        self.right: Counter[str] = Counter()
        for guess, times in Counter(guesses).items():
            for name in filter(None, guess):
                self.named[name] += times
                if guess.label == guess.predicted:
                    self.right[name] += times
        self._sum = fsum(self.right[name] / times for name, times in self.named.items())
        self.f1 = self._sum / max(len(self.named), 1)

    def f1_without(self, guesses: Iterable[Guess]) -> float:
        part, total, count = _Classes(guesses), self._sum, len(self.named)
        for name, times in part.named.items():
            total -= self.right[name] / self.named[name]
            if left := self.named[name] - times:
                total += (self.right[name] - part.right[name]) / left
            else:
                count -= 1
        return total / count if count else self.f1


def macro_f1(guesses: Iterable[Guess]) -> float:
    """Over the classes that are some sample's label or prediction."""
    return _Classes(guesses).f1


def macro_f1_interval(guesses: Sequence[tuple[Hashable, Guess]]) -> tuple[float, float]:
    """Wilson's interval, at the size that the jackknife gives. Each guess comes with its case.

    A rare class that happens to have no miss shows no variance, so the size is at most what the
    counts of the classes allow. Rare classes also bias the score, so the interval reaches as far
    again on the side that the jackknife points to.
    """
    grouped = defaultdict(list)
    for case, guess in guesses:
        grouped[case].append(guess)
    # Equal cases share one object, since there may be a million.
    interned: dict[tuple[Guess, ...], tuple[Guess, ...]] = {}
    cases = [interned.setdefault(case, case) for case in map(tuple, grouped.values())]
    grouped.clear()
    share, left_out = _leaving_out(cases)
    bias, variance = _jackknife(share, left_out)
    true = Counter(guess.label for _, guess in guesses)
    most = len(true) ** 2 / fsum(1 / times for times in true.values())
    count = effective_count([Case(0, len(case)) for case in cases])
    worth = most * count / len(guesses)
    if variance > TOLERANCE**2:
        worth = min(share * (1 - share) / variance, most)
    ends = [*wilson(share, worth), *wilson(min(max(share - bias, 0.0), 1.0), worth)]
    return min(ends), max(ends)


def macro_f1_difference(paired: Iterable[tuple[list[Guess], list[Guess]]]) -> Difference:
    """From each case's old and new guesses: a permutation test, and the jackknife's interval."""
    pairs = [(tuple(sorted(old)), tuple(sorted(new))) for old, new in paired]
    (before, old), (after, new) = (_leaving_out(side) for side in zip(*pairs, strict=True))
    delta = after - before
    _, variance = _jackknife(delta, [b - a for a, b in zip(old, new, strict=True)])
    # As for a mean, two more cases stand for the changes that a small sample may have missed.
    error = sqrt(variance + 2 / len(pairs) ** 2)
    reach = t_quantile(len(pairs) - 1) * error
    low, high = max(delta - reach, -1.0), min(delta + reach, 1.0)
    return Difference(delta, low, high, error, _swap_test(pairs, delta), "paired permutation")


def _leaving_out(cases: Sequence[tuple[Guess, ...]]) -> tuple[float, list[float]]:
    """The score, and what it would be without each case."""
    classes = _Classes(guess for case in cases for guess in case)
    without = {case: classes.f1_without(case) for case in set(cases)}
    return classes.f1, [without[case] for case in cases]


def _jackknife(whole: float, left_out: Sequence[float]) -> tuple[float, float]:
    """A figure's bias and variance, from its values with each case left out."""
    centre, others = mean(left_out), len(left_out) - 1
    return others * (centre - whole), others * mean([(value - centre) ** 2 for value in left_out])


def _swap_test(pairs: Sequence[tuple[tuple[Guess, ...], ...]], delta: float) -> float:
    """How often as large a difference arises if each case's two sides are swapped at random."""
    import numpy as np
    from scipy.sparse import coo_array

    # Cases that are alike are drawn together, so the time hardly grows with the table.
    kinds = Counter(pairs)
    ordered = sorted(kinds)
    names = {name for kind in ordered for side in kind for guess in side for name in guess} - {""}
    column = {name: position for position, name in enumerate(sorted(names))}

    def counts(side: int) -> Any:
        """A row for each kind of case: how often each class is named, then how often rightly."""
        cells = []
        for row, kind in enumerate(ordered):
            for guess in kind[side]:
                cells += [(row, column[name]) for name in guess if name]
                if guess.label == guess.predicted:
                    cells += [(row, len(names) + column[name]) for name in guess if name]
        shape = (len(ordered), 2 * len(names))
        return coo_array((np.ones(len(cells)), tuple(np.array(cells).T)), shape=shape).tocsr()

    def f1(totals: Any) -> Any:
        named, right = np.split(totals, 2, axis=-1)
        return (right / np.maximum(named, 1)).sum(axis=-1) / (named > 0).sum(axis=-1)

    if not (changed := [row for row, (before, after) in enumerate(ordered) if before != after]):
        return 1.0
    old, new, sizes = counts(0), counts(1), np.array([kinds[kind] for kind in ordered])
    old_totals, new_totals, change = sizes @ old, sizes @ new, (new - old)[changed]
    batch = max(_NUMBERS_AT_ONCE // (len(changed) + 2 * len(names)), 1)
    generator, as_large = np.random.default_rng(0), 0
    for done in range(0, _DRAWS, batch):
        shape = (min(batch, _DRAWS - done), len(changed))
        moved = generator.binomial(sizes[changed], 0.5, shape) @ change
        by_chance = f1(new_totals - moved) - f1(old_totals + moved)
        as_large += int((np.abs(by_chance) >= abs(delta) - TOLERANCE).sum())
    return (1 + as_large) / (1 + _DRAWS)
