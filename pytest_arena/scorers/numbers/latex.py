"""Spelling a reply or a label so that math-verify reads its final expression whole.

It finds LaTeX only within delimiters, and takes the first number of any other formula.
"""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial

from pytest_arena.scorers.numbers.boxes import last_box
from pytest_arena.scorers.numbers.citations import without_citations
from pytest_arena.scorers.numbers.spelling import (
    LOWERED,
    RAISED,
    numbers_in,
    value_of,
    with_plain_signs,
)

_DELIMITED = re.compile(r"(?<!\\)\$|(?<!\\)\\[(\[]")
_NOT_PROSE = re.compile(r"\\(?:text\w*|mbox|begin|end)\{[^{}]*\}|\\[a-zA-Z]+|sqrt|sin|cos|tan|log")
_PROSE = re.compile(r"[^\W\d_]{4}|[^\W\d_]{2} [^\W\d_]{2}|\b(?:is|so)\b|[a-zA-Z]: |\n", re.I)
_DOLLAR = re.compile(r"(?<!\\)\$")

_FUNCTION = "(?:sqrt|ln|log|exp|(?:arc)?(?:sin|cos|tan))"
_NUMBER = r"\d++(?:[.,]\d++)*+"
_NAME = rf"(?<![a-zA-Z'])(?:{_FUNCTION}|pi|[a-zA-Z])(?![a-zA-Z'])"
_SYMBOL = rf"(?:\\[a-zA-Z]++|[√∛π∞]|(?<![a-zA-Z])(?:pi\b|{_FUNCTION}(?=[ ]?[\d({{])))"
_FACTOR = (
    rf"(?:[({{]{{0,20}}+(?:{_SYMBOL}[ ]?|{_NUMBER}|{_NAME})[)}}]*+(?:(?<=\))!)?(?:⁻?[{RAISED}]++)?)"
)
_OPERATOR = r"(?:[ ]?[-+/^\u00d7·÷±][ ]?|\*\*?|[ ]\*\*?[ ]|[ ](?:x|or)[ ](?=\d))"
_SPAN = re.compile(
    r"(\$\$.*?\$\$|\\[(\[](?:\\\\|[^\\]|\\[^()\[\]])*+\\[)\]]|(?<![\\\d])\$[^$\n]++\$(?!\d))", re.S
)
_FORMULA = re.compile(rf"-?{_FACTOR}(?:(?:{_OPERATOR}-?|[ ](?={_SYMBOL}))?{_FACTOR})*+")
#: Tells a formula from a lone letter, or from a number with a unit, such as 5m or 5/h.
_IS_FORMULA = re.compile(
    rf"[√∛π∞]|\bpi\b|\d[ ]?pi|{_FUNCTION}|\\[a-z]|\d[)}}]*[ ]?[-+*/^x\u00d7·÷±].*?[\dxyzn]"
    rf"|\b[xyzn][ ]?[-+*/^]|\be\^|\d\)!|\d or \d+$|\d[xyzi]\b|[\dxyzn)][{RAISED}⁻]"
)
_PLAIN_TO_LATEX = [
    (re.compile(r"(?<![\\a-zA-Z])pi\b|π"), r"\\pi "),
    (re.compile(r"\*\*"), "^"),
    (re.compile(r"(?:√|(?<!\\)sqrt) ?(?:\(([^()]*)\)|(\d+(?:\.\d+)?|\w))"), r"\\sqrt{\1\2}"),
    (re.compile(r"∛ ?(?:\(([^()]*)\)|(\d+(?:\.\d+)?|\w))"), r"\\sqrt[3]{\1\2}"),
    (re.compile(r"√(?=\{)"), r"\\sqrt"),
    (re.compile(r"(?<![\\a-zA-Z])(ln|log|exp|(?:arc)?(?:sin|cos|tan))(?![a-zA-Z])"), r"\\\1 "),
    (re.compile(r"[\u00d7·]|(?<=\d) ?x ?(?=10\^)|(?<=\d) x (?=\d)"), r" \\times "),
    (re.compile(r"\^(-?\d+)(?![\d.])"), r"^{\1}"),
    (re.compile(r"(?<=\d) or (?=\d)"), ", "),
    (re.compile("÷"), "/"),
    (re.compile("±"), r"\\pm "),
    (re.compile("∞"), r"\\infty "),
]
_WORDS_TO_PLAIN = [
    (re.compile(r"\b(?:the )?square root of ", re.I), "√"),
    (re.compile(r"(?<!\d )\b(?:negative|minus) (?=\d)", re.I), "-"),
    (re.compile(r"(?<=\d) times (?=√|π|pi\b)"), "*"),
    (re.compile(r"(?<=\d) squared\b"), "^2"),
    (re.compile(r"(?<=\d) cubed\b"), "^3"),
    (re.compile(r"(?<![\d.])(\d+) factorial\b"), r"(\1)!"),
    (re.compile(r"(?<=\d) and a half\b"), " 1/2"),
]
_POWER = re.compile(f"⁻?[{RAISED}]+")
_E_NOTATION = re.compile(r"(?<![\w.])(?:\d++\.?\d*+|\.\d++)[eE][-+]?\d{1,3}(?![\d^]|\.\d)")
_MAY_BE_EULERS = re.compile(r"(?<![\w.])[2-9]e[-+][1-9](?!\d)")
_MANTISSA = re.compile(r"(?<![\d.])(\d{1,99})\.(\d{1,99})(?= ?(?:\\times|\\cdot|\*) ?10\^)")
_SPACED_THOUSANDS = re.compile(r"(?<![\w.^}])\d{1,3}(?: \d{3}(?!\d))+")


def readings(text: str, *, is_label: bool) -> list[str]:
    """The text as LaTeX. There may be two ways, as 2e-1 is 0.2 or twice Euler's number less 1."""
    if is_label:
        text = text.rpartition("####")[2]  # as GSM8K marks its results
    box = last_box(text)
    text = text.strip() if box is None else _DOLLAR.sub("", box)
    if text.count("$") == 2:  # it was cut out from between its outer delimiters
        text = text.replace("$ $", " ")
    is_prose = not is_label and _PROSE.search(_NOT_PROSE.sub("", text))
    is_bare = box is not None or not (is_prose or _DELIMITED.search(text))
    if not is_bare:
        text = _outside_latex(
            lambda prose: _in_digits(without_citations(prose), is_prose=True), text
        )
    if not (text := _in_digits(text, is_prose=False)):
        return []
    spellings = [_E_NOTATION.sub(lambda number: f"{Decimal(number[0]):f}", text)]
    if _MAY_BE_EULERS.search(text):
        spellings.append(text)
    delimited = _delimited if is_bare else partial(_outside_latex, _with_formulas)
    return [_exactly(delimited(spelling)) for spelling in spellings]


def _outside_latex(change: Callable[[str], str], text: str) -> str:
    pieces = _SPAN.split(text)
    pieces[::2] = map(change, pieces[::2])
    return "".join(pieces)


def _in_digits(text: str, *, is_prose: bool) -> str:
    """Spell out numbers. math-verify would drop "million", and read 12 500 as a product."""
    text = _SPACED_THOUSANDS.sub(lambda number: number[0].replace(" ", ""), with_plain_signs(text))
    for words, signs in _WORDS_TO_PLAIN:
        text = words.sub(signs, text)
    for number in reversed(list(numbers_in(text))):
        scale = number["scale"] or ""
        # In algebra, 5k is a product.
        is_scaled = scale and (is_prose or scale.lower() not in ("k", "m", "b"))
        is_mixed = number["part"] or number["vulgar"]
        if (is_scaled or is_mixed) and (value := value_of(number)) is not None:
            opened = r" \text{" if "{" in scale else ""
            closed = "".join(re.findall(r"[*$]|\\\)", scale))
            spelt = f"{number['currency'] or ''}{value}{closed}{opened}"
            text = text[: number.start()] + spelt + text[number.end() :]
    return text.replace(r"\text{}", "")


def _delimited(expression: str) -> str:
    bare = " ".join(expression.removesuffix(".").split())
    bare = bare[2:-2] if bare.startswith("**") and bare.endswith("**") else bare
    bare = _POWER.sub(lambda power: f"^{{{power[0].translate(LOWERED)}}}", bare)
    for pattern, latex in _PLAIN_TO_LATEX:
        bare = pattern.sub(latex, bare)
    return f"${bare}$"


def _with_formulas(prose: str) -> str:
    """Each formula that is written in plain text gets its delimiters."""

    def delimit(found: re.Match[str]) -> str:
        if not _IS_FORMULA.search(formula := found[0]):
            return formula
        while formula.endswith(")") and formula.count(")") > formula.count("("):
            formula = formula[:-1]  # the sentence's own bracket
        while formula.startswith("(") and formula.count("(") > formula.count(")"):
            formula = formula[1:]
        return f" {_delimited(formula)} "

    return _FORMULA.sub(delimit, prose)


def _exactly(latex: str) -> str:
    r"""Write the 3.83 of 3.83 \times 10^{35} as a fraction. A float would keep only 16 digits."""
    return _MANTISSA.sub(lambda n: rf"\frac{{{int(n[1] + n[2])}}}{{{10 ** len(n[2])}}}", latex)
