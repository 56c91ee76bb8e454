"""Macro F1 against scikit-learn, and its resampling against doing it the slow way."""

import itertools

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from pytest_arena.stats.intervals import wilson
from pytest_arena.stats.macro_f1 import Guess, macro_f1, macro_f1_difference, macro_f1_interval
from tests.stats.simulated import Classifier


def guesses(text):
    """In "aa ab a", the label a is answered with a, with b, and with no label at all."""
    return [Guess(pair[0], pair[1:]) for pair in text.split()]


def expected_f1(*cases):
    labels, predicted = zip(*itertools.chain(*cases), strict=True)
    classes = sorted({*labels, *predicted} - {""})
    return f1_score(labels, predicted, labels=classes, average="macro")


def pairs_of(table):
    return table.cases(np.random.default_rng(0), 0.5, 0.8)


@pytest.mark.parametrize(
    "text", ["aa", "ab", "a", "aa aa", "aa bb cc", "a b b", "ab ba", "aa aa a bb bc ca cd"]
)
def test_small_and_degenerate_tables(text):
    table = guesses(text)
    assert macro_f1(table) == pytest.approx(expected_f1(table))
    for cased in (list(enumerate(table)), [("one case", guess) for guess in table]):
        low, high = macro_f1_interval(cased)
        assert 0 <= low <= macro_f1(table) <= high <= 1
        assert high - low > 0.3
    same = macro_f1_difference([([guess], [guess]) for guess in table])
    assert (same.delta, same.p_value, same.low) == (0, 1, -same.high)
    assert same.high > 0.3


def test_one_case_proves_nothing():
    found = macro_f1_difference([(guesses("aa bb " * 50), guesses("a b " * 50))])
    assert (found.delta, found.p_value, found.low, found.high) == (-1, 1, -1, 1)


def test_thousands_of_classes():
    pairs = pairs_of(Classifier(3000, classes=3000, skew=0))
    old, new = (expected_f1(*side) for side in zip(*pairs, strict=True))
    low, high = macro_f1_interval([(n, guess) for n, ([guess], _) in enumerate(pairs)])
    assert low < old < high < new
    found = macro_f1_difference(pairs)
    assert found.delta == pytest.approx(new - old)
    assert found.p_value < 0.001


def test_with_two_even_classes_the_interval_is_that_of_accuracy():
    table = guesses("aa aa aa ab bb bb bb ba " * 100)
    assert macro_f1_interval(list(enumerate(table))) == pytest.approx(wilson(0.75, 800), abs=1e-3)


@pytest.mark.parametrize("text", ["aa aa ab bb bb ba cc cc c " * 5, "aa bb " * 20])
def test_repeats_that_agree_do_not_narrow_the_interval(text):
    once = list(enumerate(guesses(text)))
    assert macro_f1_interval(once * 4) == pytest.approx(macro_f1_interval(once), abs=0.01)


@pytest.mark.parametrize("table", [Classifier(20, 8, 1), Classifier(45, 4, 1, cluster_size=3)])
def test_the_difference_has_the_jackknifes_interval(table):
    def delta(pairs):
        old, new = zip(*pairs, strict=True)
        return expected_f1(*new) - expected_f1(*old)

    pairs = pairs_of(table)
    count = len(pairs)
    left_out = [delta(pairs[:n] + pairs[n + 1 :]) for n in range(count)]
    error = np.sqrt((count - 1) * np.var(left_out) + 2 / count**2)
    found = macro_f1_difference(pairs)
    expected = stats.t.interval(0.95, count - 1, delta(pairs), error)
    assert (found.low, found.high) == pytest.approx(expected)


@pytest.mark.parametrize("table", [Classifier(10, 3, 1), Classifier(30, 4, 1, cluster_size=3)])
def test_the_p_value_is_that_of_swapping_whole_cases(table):
    pairs = pairs_of(table)
    cases = [case for side in zip(*pairs, strict=True) for case in side]

    def delta(old, new):
        before, after = (macro_f1(g for n in side for g in cases[n]) for side in (old, new))
        return after - before

    exact = stats.permutation_test(
        np.arange(20).reshape(2, 10), delta, permutation_type="samples", vectorized=False
    )
    assert macro_f1_difference(pairs).p_value == pytest.approx(exact.pvalue, abs=0.02)


def many_pairs(**times):
    """Each name is a label, its old answer and its new one."""
    return [
        ([Guess(label, old)], [Guess(label, new)])
        for (label, old, new), count in times.items()
        for _ in range(count)
    ]


def test_the_normal_limit_of_a_large_table_agrees_with_the_draws(monkeypatch):
    pairs = many_pairs(aaa=3_000, aab=1_400, aba=1_520, bbb=2_000, bba=1_000, bab=1_040)
    limit = macro_f1_difference(pairs).p_value
    monkeypatch.setattr("pytest_arena.stats.macro_f1.MAX_DRAWN", 10**9)
    drawn = macro_f1_difference(pairs).p_value
    assert 0.01 < limit != drawn < 0.1
    assert limit == pytest.approx(drawn, abs=0.008)


def test_one_sample_of_a_rare_class_proves_nothing_however_large_the_table():
    found = macro_f1_difference(many_pairs(aab=3_000, aba=3_000, bba=3_000, bab=3_000, cac=1))
    assert (found.delta > 0.3, found.p_value > 0.3) == (True, True)


@pytest.mark.parametrize("table", [Classifier(200, 60, 0), Classifier(100, 10, 0, cluster_size=5)])
def test_the_interval_allows_for_the_bias_of_rare_classes(table):
    generator = np.random.default_rng(0)
    assert sum(table.is_covered(generator, 0.7) for _ in range(100)) >= 88
