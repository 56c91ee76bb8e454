"""95% intervals for a mean score."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cache, lru_cache
from math import ceil, exp, fsum, lgamma, log1p, pi, sqrt
from operator import itemgetter, mul
from statistics import NormalDist
from typing import NamedTuple

Z = NormalDist().inv_cdf(0.975)


class Case(NamedTuple):
    """Values that move together: a cluster's, or one sample's over its repeats."""

    total: float
    size: float


def mean(values: Sequence[float]) -> float:
    """The mean, or 0 for no values: a report never holds NaN."""
    return fsum(values) / len(values) if values else 0.0


def percentile(values: Iterable[float], share: float) -> float:
    """The least value that this share of them does not exceed, or 0 for no values."""
    ordered = sorted(values) or [0.0]
    return ordered[max(ceil(share * len(ordered)) - 1, 0)]


def case_of(sample_id: str, cluster: str) -> Hashable:
    """What a sample's case is known by. The tuple keeps a cluster apart from an equal id."""
    return (cluster,) if cluster else sample_id


def cases(values: Iterable[tuple[Hashable, float]]) -> list[Case]:
    grouped = defaultdict(list)
    for case, value in values:
        grouped[case].append(value)
    interned = cache(Case)  # equal cases share one object, since there may be a million
    return [interned(fsum(group), len(group)) for group in grouped.values()]


def mean_and_variance(sample: Sequence[Case]) -> tuple[float, float]:
    """The mean over all values, and that mean's cluster-robust variance."""
    size = fsum(case.size for case in sample)
    mean = fsum(case.total for case in sample) / size
    return mean, fsum((case.total - mean * case.size) ** 2 for case in sample) / size**2


@lru_cache(maxsize=2**10)
def t_quantile(degrees_of_freedom: float) -> float:
    """Student's t at 97.5%, by Newton's method. SciPy takes longer to load than a small run."""
    freedom, t, step = max(degrees_of_freedom, 1), Z, 1.0
    power = (freedom + 1) / 2
    peak = exp(lgamma(power) - lgamma(freedom / 2)) / sqrt(freedom * pi)
    while step > 1e-12:
        # The chance of a value from 0 to t is t times its density times this series.
        series, term, n, share = 0.0, 1.0, 0, t * t / (freedom + t * t)
        while term > 1e-17:
            series, term, n = series + term, term * share * (power + n) / (n + 1.5), n + 1
        density = peak * exp(-power * log1p(t * t / freedom))
        t += (step := 0.475 / density - t * series)
    return t


def effective_count(sample: Sequence[Case]) -> float:
    """How many cases of equal size these are worth (Kish)."""
    sizes = [case.size for case in sample]
    return fsum(sizes) ** 2 / fsum(map(mul, sizes, sizes))


def wilson(share: float, size: float) -> tuple[float, float]:
    """Wilson's score interval. Unlike the normal one, it is sound near 0, 1 and for few samples."""
    if not size:
        return 0.0, 1.0
    weight = Z**2 / size
    centre = (share + weight / 2) / (1 + weight)
    reach = sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return (centre - reach if share > 0 else 0.0), (centre + reach if share < 1 else 1.0)


def mean_interval(scores: Sequence[tuple[Hashable, float]]) -> tuple[float, float]:
    """Wilson's interval at the effective size. Each score comes with its case."""
    if not scores:
        return 0.0, 1.0
    sample = cases(scores)
    share, variance = mean_and_variance(sample)
    if all(0 <= score <= 1 for score in set(map(itemgetter(1), scores))):
        return wilson(share, effective_size(scores, sample))
    least = effective_count(sample)  # unbounded, so Student's interval
    reach = t_quantile(least - 1) * sqrt(variance * least / max(least - 1, 1))
    return share - reach, share + reach


def effective_size(scores: Sequence[tuple[Hashable, float]], sample: Sequence[Case]) -> float:
    """How many independent right-or-wrong answers would be as precise as these scores.

    `sample` is their cases. For plain accuracy the result is their number. Repeats, clusters and
    graded scores are worth at least one answer a case, and more only as far as the data show it.
    """
    least = effective_count(sample)
    if all(case.total in (0, case.size) for case in set(sample)):
        return least
    share, _ = mean_and_variance(sample)
    # Half a case at each end stands for the extremes that a small sample may have missed.
    half = len(scores) / len(sample) / 2
    _, variance = mean_and_variance([*sample, Case(0, half), Case(half, half)])
    worth = share * (1 - share) / variance * (Z / t_quantile(least - 1)) ** 2 * (least - 1) / least
    if all(score in (0, 1) for _, score in scores):
        worth = min(worth, len(scores))
    return max(worth, least)
