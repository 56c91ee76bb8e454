"""Each statistic against SciPy or statsmodels. The benchmark checks them by simulation."""

import itertools
import random

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import NormalIndPower

from pytest_arena.analysis.metrics import observations
from pytest_arena.core.records import Record
from pytest_arena.domains.metrics import score_interval
from pytest_arena.stats.comparison import compare, holm, sign_flip_test
from pytest_arena.stats.intervals import cases, mean_and_variance, percentile, t_quantile
from pytest_arena.stats.sequential import BettingTest
from tests.stats.simulated import WEAK_SLICE, Table, false_alarms, latency_verdict


def records(scores, cluster=lambda position: ""):
    return [
        Record(
            outcome="passed" if score == 1 else "wrong",
            score=score,
            sample_id=str(n),
            cluster=cluster(n),
        )
        for n, score in enumerate(scores)
    ]


def paired(both_right, fixed, broken, both_wrong):
    pairs = [(1, 1)] * both_right + [(0, 1)] * fixed + [(1, 0)] * broken + [(0, 0)] * both_wrong
    old, new = ({str(n): pair[side] for n, pair in enumerate(pairs)} for side in (0, 1))
    return compare(old, new, {})


@pytest.mark.parametrize(("right", "total"), [(10, 10), (1, 1), (0, 7), (8, 10), (619, 1000)])
def test_plain_accuracy_has_wilsons_interval(right, total):
    expected = stats.binomtest(right, total).proportion_ci(method="wilson")
    assert score_interval(records([1] * right + [0] * (total - right))) == pytest.approx(expected)


def test_the_variance_is_the_cluster_robust_one():
    generator = np.random.default_rng(0)
    groups, scores = generator.integers(12, size=200), generator.random(200)
    options = {"groups": groups, "use_correction": False}
    fit = sm.OLS(scores, np.ones(200)).fit(cov_type="cluster", cov_kwds=options)
    ours = mean_and_variance(cases(zip(groups, scores, strict=True)))
    assert ours == pytest.approx((fit.params[0], fit.bse[0] ** 2))


def test_graded_scores_approach_students_interval():
    scores = np.random.default_rng(0).beta(4, 2, size=2000)
    expected = stats.ttest_1samp(scores, 0).confidence_interval()
    assert score_interval(records(scores)) == pytest.approx(expected, abs=3e-4)


def test_clusters_widen_the_interval_as_far_as_they_agree():
    def width(scores, **clustering):
        low, high = score_interval(records(scores, **clustering))
        return high - low

    mixed, sorted_ = [1, 0] * 100, [1] * 100 + [0] * 100
    assert width(sorted_, cluster=lambda n: str(n // 10)) == pytest.approx(width([1, 0] * 10))
    assert width(mixed) <= width(mixed, cluster=lambda n: str(n // 10)) < 0.2


@pytest.mark.parametrize(("fixed", "broken"), [(51, 55), (0, 0), (6, 0), (3, 12), (5000, 5200)])
def test_pass_and_fail_get_the_exact_mcnemar_test(fixed, broken):
    comparison = paired(20, fixed, broken, 20)
    assert comparison["test"] == "exact McNemar"
    assert comparison["p_value"] == pytest.approx(mcnemar([[20, broken], [fixed, 20]]).pvalue)
    assert (len(comparison["fixed"]), len(comparison["broken"])) == (fixed, broken)


def test_verdicts():
    verdicts = [paired(20, *changes, 20)["verdict"] for changes in ((6, 0), (5, 0), (0, 6))]
    assert verdicts == ["better", "inconclusive", "worse"]


@pytest.mark.parametrize(("size", "tolerance"), [(12, 1e-9), (60, 0.015), (2100, 0.04)])
def test_graded_scores_get_a_permutation_test(size, tolerance):
    differences = np.random.default_rng(1).normal(1 / size**0.5, 1, size)
    draws = 20_000 if size < 100 else 2_000
    expected = stats.permutation_test(
        [differences], np.sum, permutation_type="samples", n_resamples=draws, random_state=0
    )
    assert sign_flip_test(differences) == pytest.approx(expected.pvalue, abs=tolerance)


def test_the_difference_has_students_interval_on_the_padded_sample():
    comparison = paired(273, 51, 55, 121)
    padded = [1] * 52 + [-1] * 56 + [0] * 394
    error = stats.sem(padded, ddof=0)
    expected = stats.norm.interval(0.95, np.mean(padded), error)
    assert comparison["confidence_interval"] == pytest.approx(expected)
    effect = comparison["minimum_detectable_difference"] / np.std(padded)
    assert NormalIndPower().power(effect, len(padded), 0.05, ratio=0) == pytest.approx(
        0.8, abs=1e-4
    )


def test_a_cluster_that_changes_as_one_is_one_case():
    old, new = ({str(n): score for n in range(20)} for score in (1, 0))
    comparison = compare(old, new, {key: str(int(key) % 2) for key in old})
    assert (comparison["cases"], comparison["p_value"]) == (2, 0.5)


def test_a_run_against_itself_still_admits_a_small_change():
    comparison = paired(8, 0, 0, 2)
    low, high = comparison["confidence_interval"]
    assert (comparison["delta"], comparison["p_value"], low) == (0, 1, -high)
    assert high > 0.2


@pytest.mark.parametrize("size", [1, 2, 15, 300])
def test_holms_correction(size):
    p_values = (np.random.default_rng(size).random(size) ** 6).round(4).tolist()  # with ties
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_holms_correction_at_the_ends():
    assert (holm([]), holm([1, 0, 0.6])) == ([], [1, 0, 1])


@pytest.mark.parametrize("share", [0, 0.5, 0.9, 0.95, 1])
def test_a_percentile_is_one_of_the_values(share):
    values = np.random.default_rng(0).exponential(size=200).round(2).tolist()
    for size in range(1, 201):
        expected = np.quantile(values[:size], share, method="inverted_cdf")
        assert percentile(values[:size], share) == expected
    assert percentile([], share) == 0


@pytest.mark.parametrize(("sign", "passes"), [("@", any), ("^", all)])
def test_the_chance_of_k_tries_is_the_share_of_all_ways_to_pick_them(sign, passes):
    for right, k in itertools.product(range(6), range(1, 6)):
        tries = [Record(outcome="passed" if n < right else "wrong", repeat=n) for n in range(5)]
        ways = [passes(r.score for r in picked) for picked in itertools.combinations(tries, k)]
        [found] = observations(f"pass{sign}{k}", tries)
        assert found.value == pytest.approx(np.mean(ways))


@pytest.mark.slow
def test_an_equal_agent_is_rarely_worse_in_any_metric_or_slice():
    """Without the correction, these very runs raise the alarm several times as often."""
    some, _ = false_alarms(np.random.default_rng(0), Table(100), runs=60)
    assert some <= 0.05


def test_a_slice_that_fell_is_found_and_no_other_of_its_column():
    found = Table(300, cluster_size=2).compare(np.random.default_rng(0), drop=0.6)
    assert len(found) == 1 + 5 + 10
    languages = [s for s in found if "language" in dict(s.slice)]
    assert [s for s in languages if found[s]["verdict"] == "worse"] == [WEAK_SLICE]


@pytest.mark.parametrize(
    ("size", "slowdown", "verdict"),
    [(59, 100, "inconclusive"), (60, 100, "worse"), (60, 0.01, "better")],
)
def test_a_change_of_latency_needs_sixty_samples(size, slowdown, verdict):
    assert latency_verdict(np.random.default_rng(0), size, slowdown) == verdict


@pytest.mark.parametrize(("rate", "verdicts"), [(0.8, {True}), (0.2, {False})])
def test_the_sequential_test_finds_the_side(rate, verdicts):
    assert {_bet(rate, seed) for seed in range(20)} == verdicts


def test_the_sequential_test_rarely_sees_what_is_not_there():
    verdicts = [_bet(0.5, seed) for seed in range(200)]
    assert verdicts.count(None) >= 190


def _bet(rate, seed):
    generator, test = random.Random(seed), BettingTest(-0.5, 0.5)
    for _ in range(200):
        test.add((generator.random() < rate) - 0.5)
    return test.verdict


@pytest.mark.parametrize(("gains", "losses"), [(0, 1), (3, 3), (49_000, 50_000), (10, 3_000)])
def test_mcnemars_p_is_scipys_at_any_size(gains, losses):
    expected = stats.binomtest(gains, gains + losses).pvalue
    assert sign_flip_test([1] * gains + [-1] * losses) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("freedom", [1, 1.3, 2, 5.5, 30, 999, 10**4, 10**6])
def test_students_quantile_is_scipys(freedom):
    assert t_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-8)
