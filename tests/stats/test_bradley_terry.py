import itertools
from dataclasses import replace

import choix
import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from pytest_arena.core.errors import ArenaError
from pytest_arena.stats.bradley_terry import Votes, fit
from tests.stats.polls import Poll

MODELS = 6


def drawn(**settings):
    return Poll(MODELS, 900, spread=2, **settings).draw(np.random.default_rng(0))


def votes_of(rows, **others):
    """Each row is two models' numbers and the first one's share of the win."""
    a, b, won = map(np.array, zip(*rows, strict=True))
    return Votes("abcdef"[: max(*a, *b) + 1], a, b, won * 1.0, **others)


def round_robins(clusters):
    """Votes in which every model has equally many in every cluster."""
    a, b = np.array(list(itertools.permutations(range(MODELS), 2)) * 3 * clusters).T
    groups, generator = np.repeat(np.arange(clusters), 90), np.random.default_rng(0)
    strengths = generator.normal(np.arange(MODELS) / 2, 0.5, (clusters, MODELS))
    margin = strengths[groups, a] - strengths[groups, b] + generator.logistic(size=len(a))
    return Votes("abcdef", a, b, np.where(abs(margin) < 0.3, 0.5, margin > 0), groups)


def by_statsmodels(votes, **options):
    """The strengths with mean 0, their covariance, and the last coefficient."""
    design = (np.eye(MODELS)[votes.a] - np.eye(MODELS)[votes.b])[:, 1:]
    if votes.longer is not None:
        design = np.column_stack([design, votes.longer])
    found = sm.GLM(votes.won, design, sm.families.Binomial()).fit(**options)
    centre = (np.eye(MODELS) - 1 / MODELS) @ np.eye(MODELS, design.shape[1] + 1)[:, 1:]
    return centre @ found.params, centre @ found.cov_params() @ centre.T, found.params[-1]


def assert_agrees(found, strengths, covariance, distribution):
    assert found.strengths == pytest.approx(strengths, abs=1e-6)
    assert found.reach == pytest.approx(distribution.ppf(0.975) * covariance.diagonal() ** 0.5)
    first, second = np.triu_indices(MODELS, 1)
    contrasts = np.eye(MODELS)[first] - np.eye(MODELS)[second]
    z = contrasts @ strengths / (contrasts @ covariance @ contrasts.T).diagonal() ** 0.5
    shown = multipletests(2 * distribution.sf(abs(z)), method="holm")[0]
    assert 0 < shown.sum() < len(shown)
    signs = contrasts * (np.sign(z) * shown)[:, None]
    expected = zip(1 + (signs < 0).sum(axis=0), MODELS - (signs > 0).sum(axis=0), strict=True)
    assert list(found.ranks.values()) == list(expected)


def test_strengths_equal_those_of_choix():
    votes = drawn()
    wins = [
        (a, b) if won else (b, a) for a, b, won in zip(votes.a, votes.b, votes.won, strict=True)
    ]
    assert fit(votes).strengths == pytest.approx(choix.ilsr_pairwise(MODELS, wins), abs=1e-6)


@pytest.mark.parametrize("length_effect", [None, 1.5])
def test_intervals_and_ranks_equal_those_of_statsmodels(length_effect):
    votes = drawn(ties=0.3, length_effect=length_effect)
    strengths, covariance, last = by_statsmodels(votes)
    found = fit(votes)
    assert_agrees(found, strengths, covariance, stats.norm)
    assert found.length_effect == (length_effect and pytest.approx(last))


def test_clusters_get_the_sandwich_of_statsmodels_and_students_t():
    votes = round_robins(12)
    options = {"groups": votes.clusters, "use_correction": False}
    strengths, covariance, _ = by_statsmodels(votes, cov_type="cluster", cov_kwds=options)
    assert_agrees(fit(votes), strengths, covariance * 12 / 11, stats.t(11))


def test_copies_of_a_vote_within_its_cluster_add_no_certainty():
    once = round_robins(12)
    arrays = {key: np.tile(getattr(once, key), 5) for key in ("a", "b", "won", "clusters")}
    assert fit(replace(once, **arrays)).reach == pytest.approx(fit(once).reach)


def test_clusters_that_agree_exactly_give_no_certainty():
    votes = votes_of([(0, 1, 1), (0, 1, 1), (0, 1, 0)] * 3, clusters=np.repeat(np.arange(3), 3))
    assert fit(votes).ranks == {"a": (1, 2), "b": (1, 2)}


def test_intervals_cover_when_a_few_clusters_hold_most_votes():
    poll, generator = (
        Poll(6, 600, clusters=12, agreement=0.3, uneven=True),
        np.random.default_rng(0),
    )
    assert np.mean([poll.coverage(fit(poll.draw(generator))) for _ in range(60)]) >= 0.93


def test_one_loss_in_many_votes_is_enough():
    strong, weak = fit(votes_of([(0, 1, 1)] * 50_000 + [(0, 1, 0)])).strengths
    assert strong - weak == pytest.approx(np.log(50_000))


CIRCLE = [(0, 1, 1), (1, 2, 1), (2, 0, 1)]


@pytest.mark.parametrize(
    ("rows", "others", "message"),
    [
        ([*CIRCLE, (3, 0, 1), (1, 3, 0)], {}, "^d never lost to the other models.* in 2 votes"),
        ([*CIRCLE, (3, 0, 0)], {}, "^d never won against"),
        ([*CIRCLE, (3, 4, 0.5), (3, 0, 1)], {}, "^d, e never lost to"),
        ([*CIRCLE, (3, 4, 0.5)], {}, r"2 groups that never met.*\(a, b, c\), \(d, e\)"),
        (CIRCLE, {"clusters": np.array([0, 0, 1])}, "votes of b lie in one cluster"),
        (CIRCLE, {"longer": np.zeros(3)}, "length cannot be told from"),
        ([(0, 1, 1), (0, 1, 0)], {"longer": np.array([0.2, -0.3])}, "longer answer always wins"),
    ],
)
def test_votes_with_no_finite_fit_get_the_cause(rows, others, message):
    with pytest.raises(ArenaError, match=message):
        fit(votes_of(rows, **others))


@given(
    st.lists(
        st.tuples(
            st.permutations(range(3)),
            st.sampled_from([0, 0.5, 1]),
            st.sampled_from([-1, -0.3, 0, 0.2, 0.5]),
        ),
        min_size=1,
        max_size=12,
    )
)
def test_few_votes_give_a_message_or_sober_numbers(rows):
    votes = votes_of([(*order[:2], won) for order, won, _ in rows])
    try:
        found = fit(replace(votes, longer=np.array([row[2] for row in rows], float)))
    except ArenaError:
        return
    assert np.all(abs(found.strengths) < 15)
    assert np.all((found.reach > 0) & (found.reach < 100))
