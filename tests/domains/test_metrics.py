import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from pytest_arena.core.records import Record
from pytest_arena.domains.metrics import classification_metrics


def kappa(pairs):
    outcomes = {"": "error", "?": "invalid"}
    records = [
        Record(
            outcome=outcomes.get(said, "passed" if said == label else "wrong"),
            label=label,
            prediction=said,
        )
        for label, said in pairs
    ]
    return classification_metrics(records)["kappa"]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["a", "b", "c", "?", ""]))))
def test_kappa_is_scikit_learns(pairs):
    pairs = [*pairs, ("a", "a"), ("b", "a")]
    assert kappa(pairs) == pytest.approx(cohen_kappa_score(*zip(*pairs, strict=True)))


@pytest.mark.parametrize("pairs", [[], [("a", "a")] * 3])
def test_kappa_has_no_value_where_chance_agrees_always(pairs):
    assert kappa(pairs) is None
