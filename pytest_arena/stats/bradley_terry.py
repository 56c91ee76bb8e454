"""Bradley and Terry's model: the log odds that one model beats another are the difference of
their strengths."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, log_expit, stdtr, stdtrit

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.text import count, first_few
from pytest_arena.stats.ranks import Ranks, rank_ranges

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]

_MAX_STEPS = 30  # a finite fit takes about 6, and an infinite one never settles
_SETTLED = 1e-7
_MAX_LISTED = 4
_LENGTH_FIX = "Add votes, or leave out --length-control."


@dataclass(frozen=True)
class Votes:
    """Each array has an item for each vote. `a` and `b` are places in `names`."""

    names: Sequence[str]
    a: Codes
    b: Codes
    #: 1 if `a` won, 0 if `b` did, and a half for a tie.
    won: Floats
    clusters: Codes | None = None
    #: How much longer the answer of `a` is, as a share of both lengths.
    longer: Floats | None = None


class Fit(NamedTuple):
    """Strengths have mean 0. `reach` is half the width of each one's 95% interval."""

    strengths: Floats
    reach: Floats
    ranks: Ranks
    #: The coefficient of `Votes.longer`.
    length_effect: float | None


def fit(votes: Votes) -> Fit:
    """Raises an ArenaError that names the cause if the votes have no finite fit."""
    _check_linked(votes)
    design, size = _design(votes), len(votes.names)
    if votes.longer is not None:
        _check_length_varies(design)
    estimate, covariance = _maximise(design, votes.won, size)
    variances = _variances(covariance[:size, :size])
    freedom = np.full(size, np.inf)
    if votes.clusters is not None:
        clusters = _effective_clusters(votes, votes.clusters)
        residuals = votes.won - expit(design @ estimate)
        robust = _sandwich(design, residuals, votes.clusters, covariance)[:size, :size]
        scale = np.sqrt(clusters / (clusters - 1))
        # A few clusters may agree exactly by chance, which must not pass for certainty.
        least = variances / np.minimum.outer(clusters, clusters)
        variances = np.maximum(least, _variances(robust * np.outer(scale, scale)))
        freedom = clusters - 1
    strengths, errors = estimate[:size], np.sqrt(variances)
    return Fit(
        strengths,
        errors.diagonal() * stdtrit(freedom, 0.975).astype(float),
        _ranks(votes.names, strengths, errors, freedom),
        None if votes.longer is None else float(estimate[-1]),
    )


def _design(votes: Votes) -> Any:
    """A row for each vote: 1 under `a`, -1 under `b`, and perhaps the lengths in a last column."""
    models = sparse.eye_array(len(votes.names), format="csr")
    design = models[votes.a] - models[votes.b]
    if votes.longer is None:
        return design
    return sparse.hstack([design, sparse.csr_array(votes.longer[:, None])], format="csr")


def _maximise(design: Any, won: Floats, size: int) -> tuple[Floats, Floats]:
    """Newton's method. Returns the estimate, and its covariance if the votes are independent."""

    def likelihood(at: Floats) -> float:
        odds = design @ at
        return float(np.mean(log_expit(odds) - (1 - won) * odds))

    estimate = np.zeros(design.shape[1])
    for _ in range(_MAX_STEPS):
        chance = expit(design @ estimate)
        information = (design.T @ design.multiply((chance * (1 - chance))[:, None])).toarray()
        # Votes say nothing of the mean strength, so that is held at 0.
        information[:size, :size] += 1 / size
        try:
            covariance = np.linalg.inv(information)
        except np.linalg.LinAlgError:
            break
        covariance[:size, :size] -= 1 / size
        step = covariance @ (design.T @ (won - chance))
        if np.abs(step).max() < _SETTLED:
            return estimate + step, covariance
        least = likelihood(estimate) - 1e-12
        while likelihood(estimate + step) < least:
            step /= 2
        estimate += step
    if len(estimate) == size:
        raise ArenaError("The votes are too one-sided to rank. Add votes between close models.")
    raise ArenaError(
        "Length explains some of the votes without exception, as when the longer answer always "
        f"wins, so its effect has no finite size. {_LENGTH_FIX}"
    )


def _sandwich(design: Any, residuals: Floats, clusters: Codes, covariance: Floats) -> Floats:
    """The cluster-robust covariance."""
    pulls = sparse.csr_array((residuals, (clusters, np.arange(len(clusters))))) @ design
    sandwich: Floats = covariance @ (pulls.T @ pulls).toarray() @ covariance
    return sandwich


def _variances(covariance: Floats) -> Floats:
    """The variance of each strength on the diagonal, and of each difference of two off it."""
    own = covariance.diagonal()
    variances: Floats = np.add.outer(own, own) - 2 * covariance + np.diag(own)
    return variances


def _ranks(names: Sequence[str], strengths: Floats, errors: Floats, freedom: Floats) -> Ranks:
    gaps = np.subtract.outer(strengths, strengths)
    p_values = 2 * stdtr(np.minimum.outer(freedom, freedom), -np.abs(gaps) / errors)
    pairs = combinations(range(len(names)), 2)
    return rank_ranges(
        names, {(names[i], names[j]): (gaps[i, j], p_values[i, j]) for i, j in pairs}
    )


def _effective_clusters(votes: Votes, clusters: Codes) -> Floats:
    """How many equal clusters each model's votes are worth, by Kish's formula."""
    places = np.concatenate([votes.a, votes.b]), np.tile(clusters, 2)
    sizes = sparse.csr_array((np.ones(2 * len(clusters)), places))
    if (alone := np.diff(sizes.indptr) < 2).any():
        raise ArenaError(
            f"All the votes of {_listed(votes, alone)} lie in one cluster, and an interval "
            "needs at least two. Add votes from other clusters, or give --cluster a finer column."
        )
    counts: Floats = np.maximum(sizes.sum(axis=1) ** 2 / sizes.power(2).sum(axis=1), 2)
    return counts


def _check_length_varies(design: Any) -> None:
    products = (design.T @ design).toarray()
    if np.linalg.matrix_rank(products, tol=1e-12 * products.trace()) < len(products) - 1:
        raise ArenaError(
            "The effect of length cannot be told from that of the models, since the lengths "
            f"follow from which models met. {_LENGTH_FIX}"
        )


def _check_linked(votes: Votes) -> None:
    """The fit is finite if a chain of wins and ties leads from each model to every other."""
    winners = np.concatenate([votes.a[votes.won > 0], votes.b[votes.won < 1]])
    losers = np.concatenate([votes.b[votes.won > 0], votes.a[votes.won < 1]])
    shape = len(votes.names), len(votes.names)
    beat = sparse.csr_array((np.ones(len(winners)), (winners, losers)), shape=shape)
    number, groups = connected_components(beat, connection="weak")
    if number > 1:
        listed = range(min(number, _MAX_LISTED))
        members = [f"({_listed(votes, groups == group)})" for group in listed]
        raise ArenaError(
            f"The models fall into {number:,} groups that never met, so they have no common "
            f"scale: {', '.join(members)}{' and more' if number > _MAX_LISTED else ''}. "
            "Add votes between the groups, or rank each group's votes by themselves."
        )
    number, groups = connected_components(beat, connection="strong")
    if number > 1:
        across = groups[winners] != groups[losers]
        unbeaten = ~np.isin(groups, groups[losers[across]])
        winless = ~np.isin(groups, groups[winners[across]])
        raise _one_sided(votes, unbeaten, winless)


def _one_sided(votes: Votes, unbeaten: Mask, winless: Mask) -> ArenaError:
    """Names whichever are fewer, since the others are only their mirror image."""
    few, never = winless, "won against"
    if unbeaten.sum() <= winless.sum():
        few, never = unbeaten, "lost to"
    met = count(int((few[votes.a] != few[votes.b]).sum()), "vote")
    return ArenaError(
        f"{_listed(votes, few)} never {never} the other models, nor tied with them, in {met}. "
        "So the gap could be of any size, and there is no finite rating. Add votes until that "
        "changes, or remove those rows to rank the rest."
    )


def _listed(votes: Votes, chosen: Mask) -> str:
    return first_few(votes.names[index] for index in np.flatnonzero(chosen).tolist())
