from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.records import Answer
from pytest_arena.scorers.numbers.final import final_number
from tests.scorers.scoring import build, no_judge, outcome, rows_of, sample, score

READINGS = {
    "3 apples, so 18.": "18",
    "**$1,234.50**": "1234.5",
    "1,00,000": "100000",
    "70 000 euros": "70000",
    "1\u202f234": "1234",
    "12 500": "12500",
    "in 2020 150 came": "150",
    "12'500": "12500",
    r"12\,500": "12500",
    "12,5": "12.5",
    "0,125": "0.125",
    "1.234,56 €": "1234.56",
    "1 234,5": "1234.5",
    "1.234.567": "1234567",
    "5 thousand": "5000",
    "$2.5 million": "2500000",
    "**3** Billion people": "3000000000",
    "2 hundred thousand": "200000",
    r"\boxed{5 \text{ million}}": "5000000",
    "$5M": "5000000",
    "12k": "12000",
    "5m": "5",
    "5 kg": "5",
    "3万": "30000",
    "3千米": "3",
    "7 dozen": "7",
    "negative 5": "-5",
    "3x faster": "3",
    "$5/day": "5",
    "It is 18!": "18",
    "Day 3 **18**": "18",
    "9 * 2 = 18": "18",
    "0.5 or 50%": "50",
    "64 floors [2].": "64",
    "64[1][2]": "64",
    "64 [1, 3-5]": "64",
    "64 floors[^2]": "64",
    "64 floors [doc-2] [Source 3]": "64",
    "64 floors【4:0†source】": "64",
    "64 floors [[1]](https://example.org/2020)": "64",
    "64 floors (Smith et al., 2020)": "64",
    "64 floors (see page 12)": "64",
    "64 floors.\n\n**Sources:**\n1. Atlas, 2019\n2. Guide, p. 7": "64",
    "64 floors [1].\n\n[1] Atlas, 2019": "64",
    "64 floors, as stated in [2].": "64",
    "64 floors<sup>2</sup>": "64",
    r"\boxed{7^{\text{th}}}": "7",
    "The answer is [42].": "42",
    "Rating: [[7]]": "7",
    r"\boxed{x = 7}": "7",
    r"\boxed{2 + 5 = 7}": "7",
    r"\boxed{\$1,250.50}": "1250.5",
    r"\boxed{\textbf{7}\ \text{cm}^2}": "7",
    r"\boxed{7\,\mathrm{m\,s^{-1}}}": "7",
    r"\boxed{\text{7 apples a day}}": "7",
    r"\boxed{7^\circ}": "7",
    r"\boxed{7\%}": "7",
    r"$\boxed{7}$, $\boxed{7}$": "7",
    r"$\boxed 7$ of 9": "7",
    r"$\boxed{1{,}234}$": "1234",
    r"10,\!000": "10000",
    "-5": "-5",
    "x = \u22125": "-5",
    "答案是-5。": "-5",
    "-$5": "-5",
    "$-5": "-5",
    r"-\$5": "-5",
    "a 5-year plan": "5",
    "- 5": "5",
    ".5": "0.5",
    "-.5": "-0.5",
    "so...5": "5",
    "Rs.500": "500",
    "USD18": "18",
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


@pytest.mark.parametrize(
    "text",
    [
        *(r"\boxed{\sqrt{7}}", r"\boxed{7\pi}", r"\boxed{7a}", r"\boxed{7!}", r"\boxed{3 + 7}"),
        *(r"\boxed{\frac{\pi}{7}}", r"\boxed{(3, 7)}", r"\boxed{x > 7}", r"\boxed{x=3, y=7}"),
        *(r"\boxed{\log 7}", r"\boxed{7 \pm 1}", r"\boxed{7^n}", r"\boxed{7 - a}", r"\boxed{ab^7}"),
        *(r"\boxed{3} or \boxed{7}", r"\boxed{7}, or rather \boxed{", r"\boxed{7} or \boxed{7"),
        *(r"\boxed{7} no, \box", r"\boxed{7}. No, that is a mistake."),
        *("7*pi", "7 pi", "7π", "5√7", "7√x", "sqrt(7)", "the square root of 7", "ln(7)", "pi/7"),
        *(r"$\frac{7}{\pi}$", r"$\frac{x}{7}$", r"$\sqrt7$", r"7 \cdot \pi", "3 + 7", "3*7", "3x7"),
        *("7x", "7x^2", "7 + x", "7i", "7e", "7 squared", "7 and a half", "2^(3+7)", "so 7 +"),
        *("3-7", "3 - 7", "3\u20137", "3%-7%", "3 or 7", "1,2,7", "1.2.7", "12:07", "1/2/7"),
        *("2 million 7 thousand", "7M", "(3, 7)", "[3, 7]", "log 7", "I cannot tell [7]."),
    ],
)
def test_a_part_of_the_answer_is_not_the_answer(text):
    assert outcome("number", f"It is {text}", "7") == "invalid"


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


@pytest.mark.parametrize(
    ("label", "value"),
    [
        *[("12,5", "12.5"), ("12 500", "12500"), ("5 million", "5000000"), ("1,250", "1250")],
        *[("9 (apples)", "9"), ("USD 9.50", "9.5"), ("9 km/h", "9"), ("9 m²", "9"), ("+9", "9")],
        *[("about 9%", "9"), ("x = 9", "9"), ("9.", "9"), ("1,5E+03", "1500"), ("9 €", "9")],
        ("She has 4 hens, and each of them lays 2 eggs, so she gets 8.", "8"),
    ],
)
def test_a_label_is_read_whole(label, value):
    assert outcome("number", value, label) == "passed"


@pytest.mark.parametrize(
    "label",
    ["#DIV/0!", "Err:502", "3 or 4", "3-4", "<5", "(1,200)", "5-", "05-Mar", "1 h 30 min", "2π"],
)
def test_a_short_label_that_is_more_than_a_number_is_refused(label):
    with pytest.raises(ArenaError, match="is not one number"):
        build("number").check([sample(label)])


def passes_among(labels, reply, config="number", **row):
    """Against the first label."""
    scorer, samples = build(config), [sample(label, **row) for label in labels]
    scorer.check(samples)
    return scorer.score(samples[0], Answer(reply), no_judge).passed


def test_the_column_tells_what_a_comma_means():
    assert passes_among(["1,250", "12,5"], "1.25")
    assert passes_among(["1.250", "12,5"], "It is 1,250.")
    assert passes_among(["1,250", "12.5"], "1250")
    assert not passes_among(["1,250", "12,5"], "1250")
    assert passes_among(["1,25", "12,5"], "1,250", said="1,250")
    assert not passes_among(["1,25", "12,5"], "1,250")


def test_a_column_that_does_not_tell_is_refused_until_the_suite_does():
    mixed = ["1,250", "12,5", "12.5"]
    with pytest.raises(ArenaError, match=r'"1,250", may be in thousands.*`decimal_comma`'):
        passes_among(mixed, "1250")
    assert passes_among(mixed, "1250", "{type: number, decimal_comma: false}")
    assert passes_among(["1,250"], "1.25", "{type: number, decimal_comma: true}")


def test_agrees_with_openai_on_gsm8k(reference_data):
    rows, scorer = rows_of(reference_data / "gsm8k/solutions.jsonl.gz"), build("number")
    scores = [scorer.score(sample(row["target"]), Answer(row["output"]), no_judge) for row in rows]
    assert sum(s.passed == row["is_correct"] for s, row in zip(scores, rows, strict=True)) >= 5274
