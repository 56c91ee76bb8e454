"""The reader on real models' replies, against what their publishers read in them."""

import gzip
import json
import re
from collections import Counter
from string import ascii_uppercase

import pytest

from pytest_arena.scorers.replies import find_label, find_option


def rows(path):
    with gzip.open(path, "rt", encoding="utf-8", newline="\n") as lines:
        return [json.loads(line) for line in lines]


@pytest.mark.slow
def test_mmlu_pro(reference_data):
    agreed, read_besides = Counter(), 0
    # By question, as a run would meet them.
    for row in sorted(
        rows(reference_data / "mmlu_pro/outputs.jsonl.gz"), key=lambda r: r["options"]
    ):
        named = set(re.findall(r"answer is \(?([A-J])", row["output"]))
        if len(named) > 1:
            continue
        index = find_option(row["output"], row["options"], row["question"])
        if not named:
            read_besides += index is not None
        elif index is None:
            agreed[None] += 1
        else:
            agreed[ascii_uppercase[index] == row["strict_pred"]] += 1
    assert agreed[False] == 0
    assert agreed[True] / agreed.total() >= 0.995
    assert read_besides >= 30


@pytest.mark.slow
def test_llmbar(reference_data):
    sides, agreed = ("Output (a)", "Output (b)"), Counter()
    for row in rows(reference_data / "llmbar/replies.jsonl.gz"):
        for reply, winner, order in (
            (row["reply"], row["winner"], ("1", "2")),
            (row["reply_swapped"], row["winner_swapped"], ("2", "1")),
        ):
            published = dict(zip(order, sides, strict=True)).get(winner)
            # The published winner is at times not the one that the reply calls better.
            if published and set(re.findall(r"(Output \(.\)) is better", reply)) <= {published}:
                found = find_label(reply, sides)
                agreed[found and found == published] += 1
    assert agreed[False] == 0
    assert agreed[True] / agreed.total() >= 0.999


def test_nq_judged(reference_data):
    agreed = Counter()
    for row in rows(reference_data / "nq_judged/judged.jsonl.gz"):
        for judge in ("gpt4", "davinci"):
            found = find_label(row[f"{judge}_reply"], ("no", "yes"), row["question"])
            agreed[found and (found == "yes") == row[judge]] += 1
    assert agreed[False] <= 1  # one reply that begins "No," is published as a yes
    assert agreed[True] / agreed.total() >= 0.995
