import pytest

from pytest_arena.domains.balrog.minihack_text import offered_letters


@pytest.mark.parametrize(
    ("question", "letters"),
    [
        ("What do you want to zap? [g or ?*]", "g"),
        ("What do you want to use or apply? [$ad-gB or ?*]", "adefgB"),
        ("Are you sure you want to pray? [yn] (n)", "yn"),
        ("What do you want to eat? [*]", ""),
        ("In what direction?", ""),
    ],
)
def test_a_question_offers_the_letters_in_its_brackets(question, letters):
    assert offered_letters(question) == letters
