import json

import pytest

from pytest_arena.domains.search_arena import citations, length_and_citations


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("No sources, only a [note] and a list [].", 0),
        ("One [1], the same [1], and more [2][3].", 3),
        ("Grouped [0, 4,7] and again [4].", 3),
        ("([a](https://a.example/x)) and https://b.example and https://a.example/x", 2),
        ("Cited [1].\n[1] https://a.example", 1),
    ],
)
def test_citations_counts_different_sources(answer, expected):
    assert citations(answer) == expected


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ("a longer answer than that", "a short one"),
        ("as long, with sources [1][2]", "as long, with no sources"),
        ("anything", ""),
    ],
)
def test_the_baseline_prefers_length_and_citations_on_either_side(better, worse):
    assert length_and_citations({"messages_a": better, "messages_b": worse}) == "model_a"
    assert length_and_citations({"messages_a": worse, "messages_b": better}) == "model_b"


def test_the_baseline_does_not_count_the_question():
    def talk(question, answer):
        turns = [("user", question), ("assistant", answer)]
        return json.dumps([{"role": role, "content": text} for role, text in turns])

    inputs = {"messages_a": talk("why [1] " * 50, "so"), "messages_b": talk("why", "just so")}
    assert length_and_citations(inputs) == "model_b"
