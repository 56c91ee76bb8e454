"""Reading a reply's final number, or a label's. A part of a formula, such as 2π, is none."""

import re
from collections import deque
from fractions import Fraction
from typing import NamedTuple

from pytest_arena.scorers.numbers.boxes import last_box
from pytest_arena.scorers.numbers.citations import without_citations
from pytest_arena.scorers.numbers.spelling import (
    CURRENCY,
    RAISED,
    SCALE_WORD,
    VULGAR,
    numbers_in,
    value_of,
    with_plain_signs,
)

_TAIL = 80  # characters: most final numbers lie in so few, and scanning more is the main cost
_MARGIN = 32  # characters to either side of a number that can bear on it
#: A label of no more words than this is a value, and no worked solution.
_SHORT_WORDS = 8

_LAST_DIGIT = re.compile(rf".*[\d{VULGAR}]", re.DOTALL)
_FUNCTION = "(?:sqrt|cbrt|ln|log|exp|(?:arc)?(?:sin|cos|tan))"
_SYMBOL = rf"(?:[√∛π∞]|pi\b|sqrt|\\(?:{_FUNCTION}|pi|infty|[dtc]?frac|binom)|{_FUNCTION}\()"
_OPERATOR = r"(?:[-+/\u00d7·÷±]|\\(?:times|cdot|div|pm))"
_OPERAND = r"(?:\d[%)}]{0,2}|π|\bpi|\b[xyzn])"
_FORMULA_BEFORE = re.compile(
    rf"""(?:
        (?: [√∛^] | sqrt | \\{_FUNCTION}(?:\[\d\]|_\S{{1,4}})? | {_FUNCTION}\d{{0,2}}(?=\()
          | \b(?:ln|log|sin|cos|tan) | \broot[ ]of | ± | \\pm ) [ ]? [({{]?
      | \\(?:[dtc]?frac|binom|overline)\{{ | \}}\{{
      | {_OPERAND} (?: [ ]?(?:{_OPERATOR}|x)[ ]? | \*\*? | [ ]\*\*?[ ] ) [(\\]?
      | \d: | (?<![\d.,/])\d++,?[ ]or[ ]                          # 12:30, and 5 or 7
      | [(\[]-?\d[\d.]*+,[ ]                                      # (3, 7)
      | \d[ ]?(?:{SCALE_WORD}|[千万萬亿億])[ ]?                    # 2 million 500 thousand
    ) \Z""",
    re.X,
)
_FORMULA_AFTER = re.compile(
    rf"""[ ]? {_SYMBOL}
    | [ ]? (?:{_OPERATOR}|\*|x|times) [ ]? (?: {_SYMBOL} | [xyzn]\b | the[ ]square[ ]root )
    | \^ (?! \{{? (?:\\circ|\\text|\\prime|st|nd|rd|th|o) ) | \*?e(?:\^|\b) | \}}\{{
    | [xyzi]\b (?![ ][a-z]{{2}})                                  # 3x, but not "3x faster"
    | [KMB]\b                                                     # a unit, or a scale?
    | [ ] (?: squared | cubed | factorial | and[ ]a[ ]half | (?:ten|hundred|thousand)ths )\b
    | [ ] {_OPERATOR} \s*\Z""",
    re.X,
)
#: Most final numbers follow one of these, and then no pattern need be tried on what is before.
_USUAL_LEADS = (": ", "= ")
_NEGATIVE = re.compile(r"(?<!\d[ ])\b(?:negative|minus)[ ]\Z", re.I)

_EQUALS = re.compile(r"(?<![<>!])=|≈|\\approx")
_LATEX_STYLE = re.compile(
    r"\\(?:(?:text|math)[a-z]{0,6}|mbox|rm|bf|displaystyle|left|right|q?quad|!)|\\(?=[$%])"
    r"|\^\{?\\circ|\^(?=\{(?:\\text\{)?(?:st|nd|rd|th)\})|\\(?:degree|mu|Omega|AA|euro|pounds)"
)
_WORDS_IN_BRACES = re.compile(r"(?<![\^_])\{ ?([a-zA-Z]{2}[^{}]*+)\}")
_BEFORE_VALUE = re.compile(rf"(?:[^\W\d_]{{2,}}+\.?|[A-Z]|:[ *]|[\s{CURRENCY}*~{{}}\"'])*+\+?")
# A lone small letter is a variable, unless it is a common unit.
_UNIT = (
    r"(?:[^\W\d_a-z]|[^\W\d_]{2}|[mgshld]|a(?=[ ])|t(?=-))[^\W\d_]*+"
    rf"|[\s{CURRENCY}%°*.,/·'\"(){{}}]"
)
_UNIT_POWER = rf"(?<=[^\W\d]|\}})(?:\^\{{?-?\d|⁻?[{RAISED}]|\d|-(?=[^\W\d])|[ ]?\\cdot)"
_AFTER_VALUE = re.compile(rf"(?:{_UNIT_POWER}|{_UNIT}|[^\x00-\x7f\w±≤≥√∞])*+")


class Number(NamedTuple):
    value: Fraction
    #: As it was written.
    text: str


def final_number(reply: str, decimal_comma: bool = False) -> Number | None:
    r"""The number in the last `\boxed{}`, or else the last one in the text."""
    return number_of(_final_match(reply), decimal_comma)


def _final_match(reply: str) -> re.Match[str] | None:
    box = last_box(reply)
    return _last(without_citations(reply)) if box is None else _alone(box)


def label_match(label: str) -> re.Match[str] | None:
    """A worked solution is read as a reply is. A short label must be one number and its unit."""
    if label.isdecimal():
        return next(numbers_in(label))
    if "####" in label:  # as GSM8K marks its results
        return _alone(label.rpartition("####")[2].strip().partition("\n")[0])
    is_short = "\n" not in label and len(label.split()) <= _SHORT_WORDS
    return _alone(label) if is_short and last_box(label) is None else _final_match(label)


def number_of(match: re.Match[str] | None, decimal_comma: bool) -> Number | None:
    if not match or (value := value_of(match, decimal_comma)) is None:
        return None
    text = match[0].lstrip(CURRENCY)
    return Number(-value, f"-{text}") if _before(_NEGATIVE, match) else Number(value, text)


def _last(text: str) -> re.Match[str] | None:
    """The last number. All the text is scanned only if it may have begun before the tail."""
    if not (digit := _LAST_DIGIT.match(text)):
        return None
    start, end = max(digit.end() - _TAIL, 0), digit.end() + _MARGIN
    found = deque(numbers_in(with_plain_signs(text[start:end])), maxlen=1)
    if start and (not found or found[0].start() < _MARGIN):
        found = deque(numbers_in(with_plain_signs(text[:end])), maxlen=1)
    return found[0] if found and not _is_in_a_formula(found[0]) else None


def _alone(text: str) -> re.Match[str] | None:
    """The number, if there is nothing but words and units round it, or it ends an equation."""
    *working, text = _EQUALS.split(_LATEX_STYLE.sub("", with_plain_signs(text)))
    if any(re.search(r"[,;] |\d[,;][a-z]|\b(?:and|or)\b", side) for side in working[1:]):
        return None  # x = 3, y = 7
    text = re.sub(r"^- ", "-", " ".join(_WORDS_IN_BRACES.sub(r" \1", text).split()))
    match = next(numbers_in(text), None)
    if not match or _is_in_a_formula(match):
        return None
    is_alone = _BEFORE_VALUE.fullmatch(text, 0, match.start())
    return match if is_alone and _AFTER_VALUE.fullmatch(text, match.end()) else None


def _is_in_a_formula(number: re.Match[str]) -> bool:
    after = _FORMULA_AFTER.match(number.string, number.end())
    return bool(after or _before(_FORMULA_BEFORE, number))


def _before(pattern: re.Pattern[str], number: re.Match[str]) -> re.Match[str] | None:
    if not number.start() or number.string.endswith(_USUAL_LEADS, 0, number.start()):
        return None
    return pattern.search(number.string, max(number.start() - _MARGIN, 0), number.start())
