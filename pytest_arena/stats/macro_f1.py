"""The mean of the classes' F1 scores. It is no mean over samples, so it has methods of its own."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from math import fsum
from typing import Any, NamedTuple

from pytest_arena.stats.comparison import TOLERANCE, Difference
from pytest_arena.stats.intervals import cases, effective_count, mean, wilson

_BATCHES, _BATCH = 20, 250


class Guess(NamedTuple):
    label: str
    #: Empty where the answer was no label. That is a miss, but no prediction.
    predicted: str


class _Classes:
    def __init__(self, guesses: Iterable[Guess]) -> None:
        self.guesses = Counter(guesses)
        self.true: Counter[str] = Counter()
        #: How often each class is the label, and how often the prediction, added up.
        self.named: Counter[str] = Counter()
        for (label, predicted), times in self.guesses.items():
            self.true[label] += times
            self.named[label] += times
            self.named[predicted] += times
        del self.named[""]
        self.f1 = {c: 2 * self.guesses[Guess(c, c)] / times for c, times in self.named.items()}

    def influence(self, guess: Guess) -> float:
        """By how much one more such guess would move the mean."""
        gain = guess.label == guess.predicted
        return fsum((gain - self.f1[c]) / self.named[c] for c in guess if c) / len(self.f1)


def macro_f1(guesses: Iterable[Guess]) -> float:
    """Over the classes that are some sample's label or prediction."""
    return mean(list(_Classes(guesses).f1.values()))


def macro_f1_interval(guesses: Sequence[tuple[Hashable, Guess]]) -> tuple[float, float]:
    """Wilson's interval, at the size that the delta method gives. Each guess comes with its case.

    A rare class that happens to have no miss shows no variance, so the size is at most what the
    counts of the classes allow.
    """
    classes = _Classes(guess for _, guess in guesses)
    share = mean(list(classes.f1.values()))
    influence = {guess: classes.influence(guess) for guess in classes.guesses}
    sample = cases((case, influence[guess]) for case, guess in guesses)
    count = effective_count(sample)
    most = len(classes.true) ** 2 / fsum(1 / times for times in classes.true.values())
    worth = most * count / len(guesses)
    if (variance := fsum(case.total**2 for case in sample)) > TOLERANCE**2:
        worth = min(share * (1 - share) / variance * (count - 1) / count, most)
    return wilson(share, worth)


def macro_f1_difference(paired: Iterable[tuple[list[Guess], list[Guess]]]) -> Difference:
    """From each case's old and new guesses: a permutation test, and a bootstrap interval."""
    import numpy as np
    from scipy.sparse import coo_array

    # Cases that are alike are drawn together, so the time hardly grows with the table.
    kinds = Counter((tuple(sorted(old)), tuple(sorted(new))) for old, new in paired)
    ordered = sorted(kinds)
    names = {name for kind in ordered for side in kind for guess in side for name in guess} - {""}
    column = {name: position for position, name in enumerate(sorted(names))}

    def counts(side: int) -> Any:
        """A row for each kind of case: how often each class is named, then how often rightly."""
        cells = [
            (row, column[name] + offset)
            for row, kind in enumerate(ordered)
            for guess in kind[side]
            for offset in ((0, len(names)) if guess.label == guess.predicted else (0,))
            for name in filter(None, guess)
        ]
        shape = (len(ordered), 2 * len(names))
        return coo_array((np.ones(len(cells)), tuple(np.array(cells).T)), shape=shape).tocsr()

    def f1(totals: Any) -> Any:
        named, right = np.split(totals, 2, axis=-1)
        return (right / np.maximum(named, 1)).sum(axis=-1) / (named > 0).sum(axis=-1)

    old, new, sizes = counts(0), counts(1), np.array([kinds[kind] for kind in ordered])
    delta = float(f1(sizes @ new) - f1(sizes @ old))
    generator, by_chance, resampled = np.random.default_rng(0), [], []
    for _ in range(_BATCHES):
        moved = generator.binomial(sizes, 0.5, (_BATCH, len(sizes))) @ (new - old)
        by_chance += list(f1(sizes @ new - moved) - f1(sizes @ old + moved))
        drawn = generator.multinomial(sizes.sum(), sizes / sizes.sum(), _BATCH)
        resampled += list(f1(drawn @ new) - f1(drawn @ old))
    as_large = int((np.abs(by_chance) >= abs(delta) - TOLERANCE).sum())
    low, high = map(float, np.quantile(resampled, [0.025, 0.975]))
    # Resampling cannot show a change that no case happened to have, which one more might.
    least = 1 / int(sizes.sum())
    return Difference(
        delta,
        max(min(low, delta - least), -1.0),
        min(max(high, delta + least), 1.0),
        max(float(np.std(resampled)), least),
        (1 + as_large) / (1 + len(by_chance)),
        "paired permutation",
    )
