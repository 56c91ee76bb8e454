import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_arena.core.errors import ArenaError
from pytest_arena.data.curation import draw_splits, read_splits, replacing_together


def labelled(**sizes):
    return {f"{label}{n}": label for label, size in sizes.items() for n in range(size)}


@given(st.integers(150, 400), st.integers(150, 400), st.integers(0, 1000))
def test_balanced_splits_are_disjoint_and_balanced_in_every_ten_rows(a, b, seed):
    labels = labelled(a=a, b=b)
    splits = draw_splits(labels, seed=seed, balance=("a", "b"))
    assert {name: len(ids) for name, ids in splits.items()} == {
        "train": 100,
        "val": 100,
        "test": 100,
    }
    ids = [row_id for members in splits.values() for row_id in members]
    assert len(set(ids)) == 300
    for start in range(0, 300, 10):
        assert Counter(labels[row_id] for row_id in ids[start : start + 10]) == {"a": 5, "b": 5}


@given(st.integers(300, 500), st.integers(0, 300), st.integers(0, 60), st.integers(0, 5))
def test_stratified_splits_have_the_shares_of_the_whole(a, b, c, d):
    labels = labelled(a=a, b=b, c=c, d=d)
    for ids in draw_splits(labels, seed=0).values():
        for size in (10, 100):
            found = Counter(labels[row_id] for row_id in ids[:size])
            for label, total in Counter(labels.values()).items():
                assert abs(found[label] - size * total / len(labels)) < 2


def test_exactly_enough_rows_are_all_used():
    labels = labelled(a=199, b=91, c=10)
    assert {i for ids in draw_splits(labels, seed=0).values() for i in ids} == set(labels)


def test_the_draw_depends_on_the_seed_and_not_on_the_order_of_the_source():
    labels = labelled(a=200, b=200)
    drawn = draw_splits(labels, seed=0, balance="ab")
    assert draw_splits(dict(reversed(labels.items())), seed=0, balance="ab") == drawn
    assert set(draw_splits(labels, seed=1, balance="ab")["train"]) != set(drawn["train"])


def test_position_does_not_tell_the_label():
    labels = labelled(a=150, b=150)
    train = draw_splits(labels, seed=0, balance="ab")["train"]
    assert 15 <= sum(labels[row_id] == "a" for row_id in train[::2]) <= 35


@pytest.mark.parametrize(
    ("labels", "balance", "message"),
    [
        (labelled(a=900, b=149), "ab", "150 usable rows of each label, but .* 900 a and 149 b"),
        (labelled(a=900), "ab", "900 a and 0 b"),
        (labelled(a=200, b=99), (), "300 usable rows, but there are 299"),
    ],
)
def test_too_few_rows(labels, balance, message):
    with pytest.raises(ArenaError, match=message):
        draw_splits(labels, seed=0, balance=balance)


def test_listed_ids_may_be_numbers(tmp_path):
    (path := tmp_path / "ids.json").write_text('{"test": [7], "val": ["007"], "train": [9, 8]}')
    assert json.dumps(read_splits(path)) == '{"train": ["9", "8"], "val": ["007"], "test": ["7"]}'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "Cannot read the ids file"),
        ('{"train": [1', "is not JSON"),
        ("[1, 2]", "no list of ids under 'train'"),
        ('{"train": [1], "val": [2]}', "no list of ids under 'test'"),
        ('{"train": [1], "val": [], "test": [3]}', "no list of ids under 'val'"),
        ('{"train": [[1]], "val": [2], "test": [3]}', "no list of ids under 'train'"),
        ('{"train": [1], "val": [2], "test": ["1"]}', "lists 1 more than once"),
    ],
)
def test_a_bad_ids_file(tmp_path, text, message):
    path = tmp_path / "ids.json"
    if text:
        path.write_text(text)
    with pytest.raises(ArenaError, match=message):
        read_splits(path)


@pytest.mark.parametrize("fault", [OSError("No space left on device"), KeyboardInterrupt()])
def test_a_fault_while_writing_leaves_the_earlier_files(tmp_path, fault):
    def write():
        with replacing_together(tmp_path) as draft:
            (draft / "a.csv").write_text("new")
            raise fault

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(type(fault)):
        write()
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.csv": "old"}
