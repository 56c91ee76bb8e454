"""The ways to write one number, and its exact value."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import partial
from math import prod

_MAX_CHARACTERS = 2_000
_MAX_POWER_BITS = 100_000

VULGAR = "¼-¾⅐-⅞"
RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
CURRENCY = "$€£¥₹"
# Other minus signs, points, separators and slashes.
_PLAIN = str.maketrans(
    "\u2212\u2013\uff0d\u066b\uff0e\u066c\u00a0\u2009\u202f\u2044\u2019", "---..,   /'"
)
LOWERED = str.maketrans(f"{RAISED}⁻", "0123456789-")
_LATEX_COMMA = re.compile(r"(?<=\d)(?:\{,\}|,\\! ?)(?=\d)")
_LATEX_SPACE = re.compile(r"\\[,;: ]|(?<=\d)~")

#: The power of ten that each word stands for.
_SCALES = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9}
_SCALES |= {"trillion": 12, "mn": 6, "bn": 9, "tn": 12, "mio": 6, "mrd": 9, "k": 3, "m": 6, "b": 9}
_SCALES |= {"千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8}
_SCALE_NAME = re.compile("|".join(sorted(_SCALES, key=len, reverse=True)))
SCALE_WORD = r"(?i:(?:hundred|thousand|lakh|crore|(?:m|b|tr)illion)(?:s|en)?|mio|mrd|[mb]n)\b"
_SCALE = rf"""(?:
    (?: (?:[*$]{{1,2}}|\\\))? [ -]? (?:\\text\w{{0,2}}\{{[ ]?)? {SCALE_WORD} ){{1,3}}
    | [ ]? (?:[万萬亿億]|千(?![米克瓦卡])){{1,2}}                  # but 千米 is a kilometre
    | (?(currency) (?i:[kmb]|tn) | k ) \b (?!\$)                # $5m, but 5m is a length
)"""
_DIGITS = r"""(?:
    (?: \d{1,3} (?:[ '_]\d{3}(?!\d))++ | \d++ ) (?:[.,]\d++)*+
    | (?<![\w.]) \.\d++
)"""
_POWER = rf"(?: \^ (?: \{{[-+]?\d++\}} | \([-+]?\d++\) | [-+]?\d++(?!\.\d) ) | ⁻?[{RAISED}]++ )"
_NUMBER = re.compile(
    rf"""
    (?= [-.\\^_\d{VULGAR}{CURRENCY}] )
    (?:
        (?<=[A-Za-z}}]) [\^_] [{{(]? -? \d++                      # no number: cm^2, x_1
      | (?<=[A-Za-z]) (?<![A-Z]{{3}}) (?<!Rs|\dx|ln) (?<!times|pprox) (?<!sqrt|cdot)
        \d++ (?![.,]\d)                                           # nor CO2, unlike USD5
      | (?P<number>
        (?: (?<![A-Za-z\d)\]}}%-]) (?P<minus>-) )?                # a hyphen is no sign: 10-5
        (?: (?(minus)\\?) (?P<currency>[{CURRENCY}]) )?
        (?:
            (?: (?P<whole>\d++) [ ]? )?
            (?: (?P<vulgar>[{VULGAR}])
              | \\[dtc]?frac [ ]? (?P<top> \{{-?{_DIGITS}\}} | \d )
                             [ ]? (?P<bottom> \{{-?{_DIGITS}\}} | \d )
              | (?<=\d[ ]) (?P<part> \d{{1,2}}/\d{{1,2}} ) (?![\d/]|[.,]\d)
            )
          | (?P<digits>{_DIGITS})
            (?: [ ]?/[ ]? (?P<divisor>{_DIGITS})
              | [eE] (?P<e>[-+]?\d++)
              | [ ]? (?:[x*\u00d7·]|\\times|\\cdot) [ ]? 10 (?P<tens>{_POWER})
              | (?P<power>{_POWER})
            )?
        ) (?P<scale>{_SCALE})? )
    )""",
    re.VERBOSE,
)
_SPACING = re.compile(r"[{} '_]")
_WITH_POINT = re.compile(r"-?(?:(?!0)\d{1,3}(?:,\d\d){0,4}(?:,\d{3})++|\d*+)(?:\.\d++)?")
_WITH_COMMA = re.compile(r"-?(?:(?!0)\d{1,3}(?:\.\d{3})++|\d++)(?:,\d++)?")


def with_plain_signs(text: str) -> str:
    """The text with one spelling for each sign and separator, as `numbers_in` needs it."""
    text = text if text.isascii() else text.translate(_PLAIN)
    has_latex = "\\" in text or "{" in text
    return _LATEX_SPACE.sub(" ", _LATEX_COMMA.sub(",", text)) if has_latex else text


def numbers_in(text: str) -> Iterator[re.Match[str]]:
    return (match for match in _NUMBER.finditer(text) if match["number"])


def decimal_marks(number: re.Match[str]) -> set[str]:
    """The decimal marks with which it can be read: the comma for 12,5, and either for 1,250."""
    digits = _SPACING.sub("", number["digits"] or "0")
    forms = {".": _WITH_POINT, ",": _WITH_COMMA}
    return {mark for mark, form in forms.items() if form.fullmatch(digits)}


def value_of(number: re.Match[str], decimal_comma: bool = False) -> Fraction | None:
    """None for 1/0, 1,2,3 or a power too large to work out. `decimal_comma` settles 1,250."""
    if len(number[0]) > _MAX_CHARACTERS:
        return None
    try:
        size = _size(number, decimal_comma)
    except (ArithmeticError, ValueError):
        return None
    if scale := number["scale"]:
        words = scale.rpartition("{")[2].lower()  # as in \text{ million}
        size *= prod(10 ** _SCALES[name] for name in _SCALE_NAME.findall(words))
    return -size if number["minus"] else size


def _size(number: re.Match[str], decimal_comma: bool) -> Fraction:
    """The value without its sign and its scale."""
    exact = partial(_exact, decimal_comma=decimal_comma)
    if number["digits"]:
        value = exact(number["digits"])
        if number["divisor"]:
            return value / exact(number["divisor"])
        if exponent := number["e"] or number["tens"]:
            return value * _raised(Fraction(10), exponent)
        return _raised(value, number["power"]) if number["power"] else value
    top, bottom = number["top"], number["bottom"]
    if not top:
        spelt = unicodedata.normalize("NFKC", number["vulgar"] or number["part"])
        top, bottom = spelt.translate(_PLAIN).split("/")
    return exact(number["whole"] or "0") + exact(top) / exact(bottom)


def _exact(digits: str, decimal_comma: bool) -> Fraction:
    if digits.isdecimal():
        return Fraction(int(digits))
    digits = _SPACING.sub("", digits)
    with_point, with_comma = _WITH_POINT.fullmatch(digits), _WITH_COMMA.fullmatch(digits)
    if with_comma and (decimal_comma or not with_point):
        return Fraction(Decimal(digits.replace(".", "").replace(",", ".")))
    if with_point:
        return Fraction(Decimal(digits.replace(",", "")))
    raise ValueError(f"{digits} is a list or a date")


def _raised(base: Fraction, exponent: str) -> Fraction:
    power = int(exponent.translate(LOWERED).strip("^{}()"))
    if abs(power) * max(base.numerator, base.denominator).bit_length() > _MAX_POWER_BITS:
        raise OverflowError
    return base**power
