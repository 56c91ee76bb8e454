"""Whether one run is better than another, judged sample by sample."""

from collections.abc import Mapping, Sequence
from math import comb, erfc, floor, fsum, inf, log2, sqrt
from statistics import NormalDist
from typing import NamedTuple

from pytest_arena.core.records import Json
from pytest_arena.stats.intervals import (
    Case,
    Z,
    case_of,
    cases,
    effective_count,
    mean,
    mean_and_variance,
    t_quantile,
)

SIGNIFICANCE = 0.05
#: Only a gain as sure as this moves the reference of `baseline: latest`. A bar that rose on luck
#: would fail unchanged agents, and one that never rose would let an agent lose what it had gained.
SURE_GAIN = 0.003
_Z_POWER = NormalDist().inv_cdf(0.8)
_MAX_ENUMERATED = 16  # up to so many cases, every flip of their signs is tried
_DRAWS = 19_999
MAX_DRAWN = 2_000  # beyond so many cases the normal limit is as good, and far quicker
TOLERANCE = 1e-9


class Difference(NamedTuple):
    """A new figure less the old one, with its 95% interval and its standard error."""

    delta: float
    low: float
    high: float
    error: float
    p_value: float
    test: str

    def to_json(self, scale: float = 1.0, *, is_bounded: bool = True) -> Json:
        detectable = min(detectable_change(self.error), 1.0 if is_bounded else inf)
        ends = (min(self.low, self.delta), max(self.high, self.delta))
        return {
            "delta": self.delta * scale,
            "confidence_interval": [end * scale for end in ends],
            "p_value": self.p_value,
            "verdict": verdict(self.delta, self.p_value),
            "test": self.test,
            "minimum_detectable_difference": detectable * scale,
        }


def detectable_change(error: float, error_if_equal: float | None = None) -> float:
    """The true change that a test with this standard error finds four times in five."""
    return Z * (error_if_equal or error) + _Z_POWER * error


def fewest_cases(tests: int = 1) -> int:
    """How many cases must change, all one way, for one of so many tests to be significant."""
    return floor(log2(2 * tests / SIGNIFICANCE)) + 1


def is_sure_gain(comparison: Json) -> bool:
    return bool(comparison["delta"] > 0 and comparison["p_value"] < SURE_GAIN)


def verdict(gain: float, p_value: float) -> str:
    if p_value < SIGNIFICANCE:
        return "better" if gain > 0 else "worse"
    return "inconclusive"


def compare(
    old: Mapping[str, float],
    new: Mapping[str, float],
    clusters: Mapping[str, str],
    scale: float = 1.0,
) -> Json:
    """Compare the scores of the samples that both runs have."""
    changes = {key: score - old[key] for key, score in new.items() if key in old}
    sample = cases((case_of(key, clusters.get(key, "")), value) for key, value in changes.items())
    before, after = [old[key] for key in changes], [new[key] for key in changes]
    scores = {*before, *after}
    is_mcnemar = scores <= {0, 1} and len(sample) == len(changes)
    difference = Difference(
        mean(list(changes.values())),
        *_difference_interval(sample, is_mcnemar),
        sign_flip_test([case.total for case in sample]),
        "exact McNemar" if is_mcnemar else "paired permutation",
    )
    return {
        **difference.to_json(scale, is_bounded=max(scores, default=0) <= 1),
        "old_score": mean(before) * scale,
        "new_score": mean(after) * scale,
        "cases": len(sample),
        **pairing(old, new),
    }


def pairing(old: Mapping[str, float], new: Mapping[str, float]) -> Json:
    """Which samples the runs share, and which of those have moved."""
    only_in_new = [key for key in new if key not in old]
    return {
        "paired": len(new) - len(only_in_new),
        "fixed": [key for key, score in new.items() if score - old.get(key, score) > TOLERANCE],
        "broken": [key for key, score in new.items() if old.get(key, score) - score > TOLERANCE],
        "only_in_old": [key for key in old if key not in new],
        "only_in_new": only_in_new,
    }


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p-value, raised so that the chance of any false finding stays at its level."""
    adjusted, highest = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min((len(p_values) - rank) * p_values[index], 1.0))
    return adjusted


def sign_flip_test(differences: Sequence[float]) -> float:
    """The two-sided p-value of a paired permutation test on the sum.

    When all differences are of one size, as with pass and fail, this is the exact McNemar test.
    """
    changes = [value for value in differences if abs(value) > TOLERANCE]
    if (count := len(changes)) == 0:
        return 1.0
    if max(map(abs, changes)) - min(map(abs, changes)) < TOLERANCE:
        gains = sum(value > 0 for value in changes)
        return min(1.0, 2 * _chance_of_at_most(min(gains, count - gains), count))
    if count > MAX_DRAWN:
        return normal_limit(fsum(changes), fsum(value**2 for value in changes))
    import numpy as np

    values = np.array(changes)
    observed = abs(values.sum())
    if count <= _MAX_ENUMERATED:
        flips = np.arange(2**count)[:, None] >> np.arange(count) & 1
        return float(np.mean(np.abs((1 - 2 * flips) @ values) >= observed - TOLERANCE))
    generator = np.random.default_rng(0)
    sums = np.zeros(_DRAWS)
    for value in np.sort(np.abs(values)):
        sums += value * (1 - 2 * generator.integers(2, size=_DRAWS, dtype=np.int8))
    return (1 + int((np.abs(sums) >= observed - TOLERANCE).sum())) / (1 + _DRAWS)


def normal_limit(observed: float, variance: float) -> float:
    """The two-sided p-value of a sum of many terms, each of which might have had either sign."""
    return erfc(abs(observed) / sqrt(2 * variance))


def _chance_of_at_most(heads: int, tosses: int) -> float:
    """Of a fair coin, for up to half its tosses. SciPy takes longer to load than a small run."""
    total, ways = 0, comb(tosses, heads)
    while ways > total >> 64:  # the terms only fall, and the rest would be lost in rounding
        total += ways
        ways, heads = ways * heads // (tosses - heads + 1), heads - 1
    return total / (1 << tosses)


def _difference_interval(sample: Sequence[Case], is_mcnemar: bool) -> tuple[float, float, float]:
    """The ends of the interval, and the standard error.

    For pass and fail this is Bonett and Price's interval, which adds one case that got better and
    one that got worse. Other scores get the same two cases, as large as the largest change seen.
    """
    if not sample:
        return -1.0, 1.0, 1.0
    size = mean([case.size for case in sample])
    extreme = max(abs(case.total) / case.size for case in set(sample)) or 1.0
    padded = [*sample, Case(extreme * size, size), Case(-extreme * size, size)]
    centre, variance = mean_and_variance(padded)
    reach = (Z if is_mcnemar else t_quantile(effective_count(sample) - 1)) * sqrt(variance)
    bound = max(1.0, extreme)
    return max(centre - reach, -bound), min(centre + reach, bound), sqrt(variance)
