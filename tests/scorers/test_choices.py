import pytest

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.records import Answer
from tests.scorers.scoring import build, no_judge, outcome, sample, score

CHOICE = "{type: choice, choices_column: options}"
CITIES = ["Rome", "Paris", "Oslo"]
NUMBERS = ["1", "2", "3"]


@pytest.mark.parametrize(
    "label",
    [
        "B",
        "b",
        "(B)",
        "paris",
        "1",
        ["B", "C"],
        "B) Paris",
        [0, 1, 0],
        {"Rome": 0, "Paris": 1, "Oslo": 0},
    ],
)
def test_the_forms_of_a_label(label):
    assert outcome(CHOICE, "The answer is (B).", label, options=CITIES) == "passed"
    assert outcome(CHOICE, "Paris", label, options=CITIES) == "passed"
    assert outcome(CHOICE, "Answer: A", label, options=CITIES) == "wrong"


@pytest.mark.parametrize("output", ["", "A or B", "Answer: D"])
def test_no_single_option_is_invalid(output):
    assert outcome(CHOICE, output, "B", options=CITIES) == "invalid"


def test_without_options_only_letters_count():
    assert outcome("choice", "Answer: (K)", "(K)") == "passed"
    assert outcome("choice", "Answer: C", "A") == "wrong"
    assert outcome("choice", "Paris", "B") == "invalid"
    assert build("choice").options(sample("A")) == ""


def test_options_from_several_columns_or_as_pandas_writes_them():
    scorer = build("{type: choice, choices_column: [a, b, c]}")
    assert (scorer.columns, scorer.hidden_columns) == (["a", "b", "c"], [])
    assert scorer.options(sample(a="Rome", b="Paris", c="")) == "A. Rome\nB. Paris"
    assert build(CHOICE).options(sample(options="['Rome', 'Paris']")) == "A. Rome\nB. Paris"


@pytest.mark.parametrize("options", [["A)12", "B)36"], ["(a) 12", "(b) 36"], ["A. 12", "B. 36"]])
def test_options_that_bring_their_own_letters(options):
    assert build(CHOICE).options(sample(options=options)) == "A. 12\nB. 36"
    assert outcome(CHOICE, "36", "B", options=options) == "passed"
    assert outcome(CHOICE, "B", options[1], options=options) == "passed"


def test_an_initial_is_not_an_options_letter():
    names = ["A. Smith", "J. Jones"]
    assert build(CHOICE).options(sample(options=names)) == "A. A. Smith\nB. J. Jones"
    assert outcome(CHOICE, "Answer: B", "J. Jones", options=names) == "passed"


def test_an_options_very_text_names_it_whatever_it_holds():
    options = ['Nobody knows who first said "less is more".', "The answer is A, or maybe not."]
    assert [outcome(CHOICE, text, "B", options=options) for text in options] == ["wrong", "passed"]


def test_marks_are_not_texts():
    assert outcome(CHOICE, "Answer: A", [0, 1], options=["0", "1"]) == "wrong"
    assert outcome(CHOICE, "Answer: B", [0, 1], options=["0", "1"]) == "passed"


def test_the_reason_names_both_options():
    assert score(CHOICE, "A", "B", options=CITIES).reason == "read A (Rome), wanted B (Paris)"


@pytest.mark.parametrize(
    ("options", "label", "other_label", "right"),
    [
        (NUMBERS, "2", "0", "C"),
        (NUMBERS, "2", "Oslo", "B"),
        (["B", "A"], "A", "C", "A"),
        (["B", "A"], "A", "Oslo", "B"),
    ],
)
def test_the_other_rows_tell_how_to_read_a_label(options, label, other_label, right):
    scorer, asked = build(CHOICE), sample(label, options=options)
    scorer.check([asked, sample(other_label, options=CITIES)])
    assert scorer.score(asked, Answer(f"Answer: ({right})"), no_judge).passed


@pytest.mark.parametrize(("name", "right"), [("text", "B"), ("index", "C"), ("position", "B")])
def test_label_format_says_it_outright(name, right):
    config = {"type": "choice", "choices_column": "options", "label_format": name}
    assert outcome(config, right, "2", options=NUMBERS) == "passed"


@pytest.mark.parametrize(
    ("config", "rows", "message"),
    [
        (CHOICE, [("2", NUMBERS)], "by its text and another by its index.*`label_format`"),
        (CHOICE, [("Oslo", CITIES), ("1", CITIES)], "can only be an index"),
        (CHOICE, [("1", CITIES), ("3", CITIES)], r"none of its options.*position \(from 1\)"),
        (CHOICE, [("D", CITIES)], "none of its options"),
        (CHOICE, [("A) Paris", CITIES)], "none of its options"),
        (CHOICE, [({"Rome": 0, "Oslo": 0}, CITIES)], "none of its options"),
        (CHOICE, [("A", {"A": "Rome", "B": "Oslo"})], r"keys\(options\) or values\(options\)"),
        (CHOICE, [("A", "Rome, Paris")], "2 to 26 options"),
        ("choice", [("Paris", CITIES)], "not a letter.*`choices_column`"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused(config, rows, message):
    with pytest.raises(ArenaError, match=f"sample s1.*{message}"):
        build(config).check(sample(label, options=options) for label, options in rows)
