from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_arena.errors import ArenaError
from pytest_arena.records import Answer
from pytest_arena.scorers.final_number import final_number
from tests.scorers.scoring import build, no_judge, outcome, rows_of, sample, score

READINGS = {
    "3 apples, so 18.": "18",
    "**$1,234.50**": "1234.5",
    "1,00,000": "100000",
    "70 000 euros": "70000",
    "1\u202f234": "1234",
    "100 200": "200",
    r"$\boxed{1{,}234}$": "1234",
    r"10,\!000": "10000",
    "1,2,3": "3",
    "1,2345": "2345",
    "-5": "-5",
    "x = \u22125": "-5",
    "答案是-5。": "-5",
    "-$5": "-5",
    "$-5": "-5",
    r"-\$5": "-5",
    "10-5": "5",
    "10 - 5": "5",
    "pages 10\u201315": "15",
    "(2)-5": "5",
    "10%-15%": "15",
    "a 5-year plan": "5",
    "- 5": "5",
    ".5": "0.5",
    "-.5": "-0.5",
    "so...5": "5",
    "Rs.500": "500",
    "USD18": "18",
    "3x4": "4",
    "3/4": "3/4",
    "-1 1/2": "-3/2",
    "2½": "5/2",
    "¾": "3/4",
    r"\frac{3}{4}": "3/4",
    r"-\dfrac34": "-3/4",
    r"\frac{-3}{4}": "-3/4",
    r"2\frac{1}{2}": "5/2",
    r"\boxed{\frac{1}{3}}, as 3 times it is 1": "1/3",
    r"\boxed{1} no, \boxed{- 2 \text{ m}}": "-2",
    "1.5e3": "1500",
    "1E-2": "0.01",
    r"1.5 \times 10^{-3}": "0.0015",
    "3 \u00d7 10⁸": "300000000",
    "2^10": "1024",
    "18 m^2": "18",
    r"18 \text{cm}^{2}": "18",
    "18 m²": "18",
    "18 kg of CO2": "18",
    "18" + " of x_1" * 50: "18",
    "৪২": "42",
    "\u0661\u066c\u0662\u0663\u0664\u066b\u0665": "1234.5",
    "\uff11\uff18": "18",
    "1" + ",000" * 40: "1" + "000" * 40,
}


@pytest.mark.parametrize(("text", "value"), READINGS.items(), ids=range(len(READINGS)))
@pytest.mark.parametrize("before", ["", "7 and 8, " * 30 + "\n"], ids=["alone", "last"])
def test_reads_the_final_number(before, text, value):
    assert final_number(before + text).value == Fraction(value)


@pytest.mark.parametrize(
    "text",
    ["", "many", "1/0", "1e999999999", "9^99999999", "9" * 9000, r"3 \boxed{x}", "<think>4"],
    ids=lambda text: text[:12],
)
def test_no_number_is_invalid(text):
    assert outcome("number", text, "4") == "invalid"


@given(st.decimals(-(10**30), 10**30, places=3), st.sampled_from(["{:,f}", "{:f}", "{:e}"]))
def test_reads_what_python_writes(value, form):
    assert final_number(f"After 12 steps it is {form.format(value)}.").value == Fraction(value)


@given(st.lists(st.sampled_from([*"019.,-/^e{} ½²x", "\\frac", "\\boxed{", "10"])).map("".join))
def test_any_text_gets_a_score(text):
    assert build("number").score(sample("1"), Answer(text), no_judge).value in (0, 1)


@pytest.mark.parametrize(
    ("config", "output", "label", "expected"),
    [
        ("number", "18.00", "9 * 2 = 18\n#### 18", "passed"),
        ("number", "9007199254740993", "9007199254740992", "wrong"),
        ("number", 0.5, [3, "1/2"], "passed"),
        ("number", "<think>4</think>5", "4", "wrong"),
        ("{type: number, tolerance: 0.1}", "1.1", "1", "passed"),
        ("{type: number, tolerance: 0.1}", "1.1001", "1", "wrong"),
        ({"type": "number", "tolerance": 0.3}, "1.3", "1", "passed"),
        ("{type: number, relative_tolerance: 0.01}", "-101", "-100", "passed"),
        ("{type: number, relative_tolerance: 0.01}", "100", "99", "wrong"),
    ],
)
def test_outcomes(config, output, label, expected):
    assert outcome(config, output, label) == expected


def test_the_reason_has_both_numbers():
    assert score("number", "It costs $1,200.", "18").reason == "read 1,200, wanted 18"


def test_a_label_with_no_number_is_refused():
    with pytest.raises(ArenaError, match='sample s1, "many", has no number'):
        build("number").check([sample("many")])


def test_agrees_with_openai_on_gsm8k(reference_data):
    rows, scorer = rows_of(reference_data / "gsm8k/solutions.jsonl.gz"), build("number")
    scores = [scorer.score(sample(row["target"]), Answer(row["output"]), no_judge) for row in rows]
    assert sum(s.passed == row["is_correct"] for s, row in zip(scores, rows, strict=True)) >= 5274
