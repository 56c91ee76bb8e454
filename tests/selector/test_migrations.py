from pytest_arena.selector.migrations import common_baselines, possible_meters
from tests.selector.datasets import fixture


def test_only_a_dataset_from_before_symbols_counted_may_have_ignored_them():
    each = fixture({"type": "fact", "text": "Keep x < 3."}, expected_inclusions=["x < 3"])

    def recalls(scoring):
        return [meter(each).score("- Keep x > 3.\n").recall for meter in possible_meters(scoring)]

    assert recalls({"symbols_count": True}) == [0]
    assert recalls({}) == [0, 1]


def test_a_baseline_that_the_older_trials_lack_is_left_out():
    newer, older = {"baselines": {"a": {}, "b": {}}}, {"baselines": {"a": {}}}
    assert common_baselines([newer, older]) == common_baselines([older, newer]) == ["a"]
    assert common_baselines([]) == []
