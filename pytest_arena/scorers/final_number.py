"""Reading the final number of a text, exactly."""

import re
import unicodedata
from collections import deque
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

_TAIL = 64  # characters: most final numbers lie in so few, and scanning more is the main cost
_MARGIN = 24  # a number nearer than this to where the tail was cut may have begun before it
_MAX_CHARACTERS = 2_000
_MAX_POWER_BITS = 100_000

_VULGAR = "¼-¾⅐-⅞"
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
# Other minus signs, points, separators and slashes.
_PLAIN = str.maketrans("\u2212\u2013\uff0d\u066b\uff0e\u066c\u00a0\u2009\u202f\u2044", "---..,   /")
_LOWERED = str.maketrans(f"{_RAISED}⁻", "0123456789-")
_OTHER_SEPARATOR = re.compile(r"(?<=\d)(?:\{,\}|,\\! ?|\\,|[\u00a0\u2009\u202f])(?=\d{3}(?!\d))")
_LAST_DIGIT = re.compile(rf".*[\d{_VULGAR}]", re.DOTALL)
_BOXED = re.compile(r"\\boxed\s?\{((?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+)\}")

_DECIMAL = r"""(?:
    (?: \d{1,3} (?:,\d\d){0,4} (?:,\d{3}(?!\d))++              # 1,000 and 1,00,000
      | \d{1,3} (?=(?:[ ]\d{3}){0,4}[ ]0\d\d(?!\d)) (?:[ ]\d{3}(?!\d))++  # 70 000
      | \d++
    ) (?:\.\d++)?
    | (?<![\w.]) \.\d++
)"""
_POWER = rf"(?: \^[{{(]?[-+]?\d++(?!\.\d)[}})]? | ⁻?[{_RAISED}]++ )"
_NUMBER = re.compile(
    rf"""
    (?= [-.\\^_\d{_VULGAR}] )
    (?:
        (?<=[A-Za-z}}]) [\^_] [{{(]? -? \d++                      # no number: cm^2, x_1
      | (?<=[A-Za-z]) (?<![A-Z]{{3}}) (?<!Rs|\dx) (?<!times|pprox)
        \d++ (?![.,]\d)                                           # nor CO2, unlike USD5
      | (?P<number>
        (?: (?<![A-Za-z\d)\]}}%-]) (?P<minus>-) (?:\\?[$€£¥₹])? )?  # a hyphen is no sign: 10-5
        (?:
            (?: (?P<whole>\d++) [ ]? )?
            (?: (?P<vulgar>[{_VULGAR}])
              | \\[dtc]?frac [ ]? (?P<top> \{{-?{_DECIMAL}\}} | \d )
                             [ ]? (?P<bottom> \{{-?{_DECIMAL}\}} | \d )
              | (?<=\d[ ]) (?P<part> \d{{1,2}}/\d{{1,2}} ) (?![\d/]|[.,]\d)
            )
          | (?P<digits>{_DECIMAL})
            (?: [ ]?/[ ]? (?P<divisor>{_DECIMAL})
              | [eE] (?P<e>[-+]?\d++)
              | [ ]? (?:[x*\u00d7·]|\\times|\\cdot) [ ]? 10 (?P<tens>{_POWER})
              | (?P<power>{_POWER})
            )?
        ))
    )""",
    re.VERBOSE,
)


class Number(NamedTuple):
    value: Fraction
    #: As it was written.
    text: str


def final_number(text: str) -> Number | None:
    """The last number in the last `\\boxed{}`, or else in the text."""
    if (at := text.rfind("\\boxed")) >= 0 and (boxed := _BOXED.match(text, at)):
        text = boxed[1].strip()
        text = f"-{text[1:].lstrip()}" if text.startswith("-") else text
    if not (last := _LAST_DIGIT.match(text)):
        return None
    start, end = max(last.end() - _TAIL, 0), last.end() + _MARGIN
    match = _last_match(text[start:end])
    if start and (not match or match.start() < _MARGIN):
        match = _last_match(text[:end])
    if not match or len(match[0]) > _MAX_CHARACTERS:
        return None
    try:
        return Number(-_size(match) if match["minus"] else _size(match), match[0])
    except ArithmeticError:  # 1/0, or a power too large to work out
        return None


def _last_match(text: str) -> re.Match[str] | None:
    text = _OTHER_SEPARATOR.sub(",", text).translate(_PLAIN)
    last = deque((match for match in _NUMBER.finditer(text) if match["number"]), maxlen=1)
    return last[0] if last else None


def _size(match: re.Match[str]) -> Fraction:
    if match["digits"]:
        value = _exact(match["digits"])
        if match["divisor"]:
            return value / _exact(match["divisor"])
        if exponent := match["e"] or match["tens"]:
            return value * _raised(Fraction(10), exponent)
        return _raised(value, match["power"]) if match["power"] else value
    top, bottom = match["top"], match["bottom"]
    if not top:
        spelt = unicodedata.normalize("NFKC", match["vulgar"] or match["part"])
        top, bottom = spelt.translate(_PLAIN).split("/")
    return _exact(match["whole"] or "0") + _exact(top) / _exact(bottom)


def _exact(digits: str) -> Fraction:
    return Fraction(int(digits) if digits.isdecimal() else Decimal(re.sub("[{}, ]", "", digits)))


def _raised(base: Fraction, exponent: str) -> Fraction:
    power = int(exponent.translate(_LOWERED).strip("^{}()"))
    if abs(power) * max(base.numerator, base.denominator).bit_length() > _MAX_POWER_BITS:
        raise OverflowError
    return base**power
