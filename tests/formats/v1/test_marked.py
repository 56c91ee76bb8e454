import pytest


@pytest.mark.arena("quiz", min_score=0.5)
def test_is_yes(sample, prediction):
    if sample.id == "5":
        pytest.skip("not this one")
    assert prediction == "yes"
