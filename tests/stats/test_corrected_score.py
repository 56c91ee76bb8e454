"""A judge's agreement and corrected score, against other libraries and in simulation."""

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, cohen_kappa_score, recall_score

from pytest_arena.stats.calibration import Estimate, Judged, agreement, correct
from pytest_arena.stats.intervals import mean_interval
from tests.scorers.scoring import rows_of
from tests.stats.judged import Judge, coverage_and_width, labelled, resampled


def test_agreement_is_scikit_learns():
    _, judge, human = zip(*Judge(0.7, 0.9, 0.4).table(np.random.default_rng(0)), strict=True)
    assert agreement(list(zip(map(bool, judge), human, strict=True))) == pytest.approx(
        {
            "agreement": accuracy_score(human, judge),
            "kappa": cohen_kappa_score(human, judge),
            "true_positive_rate": recall_score(human, judge),
            "true_negative_rate": recall_score(human, judge, pos_label=0),
        }
    )
    assert list(agreement([(True, True)] * 3).values()) == [1, None, 1, None]


@pytest.mark.slow
@pytest.mark.parametrize("is_graded", [False, True])
def test_the_estimate_and_its_variance_are_ppi_pythons(is_graded):
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    generator = np.random.default_rng(1)
    table = Judge(0.6, 0.8, 0.3, 2000, is_graded=is_graded).table(generator)
    answers = labelled(table, 200, generator)
    human, judge = np.array([(a.human, a.judge) for a in answers if a.human is not None]).T
    data = human, judge, np.array([a.judge for a in answers if a.human is None])
    ours = correct(answers)
    weight = ours.weight * 0.9  # there, it weighs the mean of the unlabelled answers alone
    assert ours.estimate.score == pytest.approx(ppi_mean_pointestimate(*data, lam=weight).item())
    low, high = ppi_mean_ci(*data, lam=weight, alpha=0.05)
    assert ours.variance**0.5 == pytest.approx((high - low).item() / 3.92, rel=0.01)
    assert ours.estimate.score == pytest.approx(ppi_mean_pointestimate(*data).item(), abs=0.003)


def test_copies_of_an_answer_in_one_case_add_nothing():
    generator = np.random.default_rng(2)
    answers = labelled(Judge(0.6, 0.9, 0.1).table(generator), 60, generator)
    assert correct(answers * 4).estimate == pytest.approx(correct(answers).estimate)
    assert correct(answers).gain > 1.5


@pytest.mark.parametrize(
    "answers",
    [
        [Judged(0, 1.0, True)],
        [Judged(n, 1.0, n < 3 if n < 9 else None) for n in range(50)],
        [Judged(n, n % 2, not n % 2 if n < 9 else None) for n in range(50)],
        [Judged(n, n % 2, True if n < 9 else None) for n in range(50)],
        [Judged(n, n % 2, n % 4 == 1) for n in range(50)],
    ],
    ids=["one answer", "says one thing", "contrary", "one label", "all labelled"],
)
def test_a_judge_that_adds_nothing_leaves_the_labels_own_interval(answers):
    labels = [(a.case, a.human) for a in answers if a.human is not None]
    alone = (np.mean([human for _, human in labels]), *mean_interval(labels))
    assert correct(answers).estimate == pytest.approx(alone)


def test_a_product_takes_in_both_errors():
    assert Estimate(0.5, 0.4, 0.6).times(Estimate(1, 1, 1)) == pytest.approx((0.5, 0.4, 0.6))
    both = Estimate(0.5, 0.42, 0.58).times(Estimate(0.5, 0.44, 0.56))
    assert both == pytest.approx((0.25, 0.2, 0.3))


@pytest.mark.slow
@pytest.mark.parametrize(("labels", "widest"), [(20, 1), (50, 1), (150, 0.85)])
def test_the_interval_covers_on_real_verdicts(reference_data, labels, widest):
    table = resampled(rows_of(reference_data / "nq_judged/judged.jsonl.gz"), "gpt4")
    covers, width = coverage_and_width(table, 0.548452, labels, np.random.default_rng(0), 1000)
    assert covers >= 0.935
    assert width <= widest


@pytest.mark.slow
@pytest.mark.parametrize(
    ("judge", "widest"),
    [(Judge(0.55, 0.5, 0.5, 200), 1.05), (Judge(0.6, 0.95, 0.2, 200, cluster_size=4), 0.95)],
    ids=["useless", "clusters"],
)
def test_the_interval_covers_in_simulation(judge, widest):
    covers, width = coverage_and_width(judge.table, judge.truth, 50, np.random.default_rng(0), 400)
    assert covers >= 0.92  # 400 runs are good to two points
    assert width <= widest
