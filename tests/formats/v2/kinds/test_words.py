import pytest


@pytest.mark.arena("judged", min_score=0.5, repeats=2, num_samples=3)
def test_is_heard(prediction, judge):
    assert judge("It is loud.") and len(prediction) < 4
