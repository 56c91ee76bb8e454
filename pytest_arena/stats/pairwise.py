"""The paired test of `arena compare`, on every pair of many runs at once."""

import itertools
from collections.abc import Mapping
from math import exp

import numpy as np

from pytest_arena.stats.comparison import TOLERANCE, sign_flip_test
from pytest_arena.stats.intervals import case_of

_SURE = 1e-6  # a bound on the p-value that needs no exact test


def all_pairs(
    scores: Mapping[str, Mapping[str, float]], clusters: Mapping[str, str]
) -> dict[tuple[str, str], tuple[float, float]]:
    """For each pair of runs, the first's total less the second's, and its p-value.

    Each run has a score for each of its samples, and a pair is tested on those that it shares.
    """
    ids = list(dict.fromkeys(key for run in scores.values() for key in run))
    numbers: dict[object, int] = {}
    cases = [numbers.setdefault(case_of(key, clusters.get(key, "")), len(numbers)) for key in ids]
    case_of_sample = np.array(cases, dtype=int)
    rows = {name: np.array([run.get(key, np.nan) for key in ids]) for name, run in scores.items()}
    found = {}
    for first, second in itertools.combinations(scores, 2):
        changes = np.bincount(case_of_sample, np.nan_to_num(rows[first] - rows[second]))
        found[first, second] = float(changes.sum()), _p_value(changes[abs(changes) > TOLERANCE])
    return found


def _p_value(changes: np.ndarray) -> float:
    """Hoeffding's bound settles a wide gap at once, and more finely than random draws could."""
    bound = 2 * exp(-(changes.sum() ** 2) / (2 * (changes**2).sum())) if changes.size else 1.0
    return bound if bound < _SURE else sign_flip_test(changes.tolist())
