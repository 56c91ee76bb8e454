"""Whether a text holds a label as whole words or a whole number, and not as a part of one."""

import re
import unicodedata

#: How Unicode's names begin in scripts that do not part words. Korean joins particles to them.
_UNSPACED = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH", "HANGUL", "BOPOMOFO", "YI "),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "JAVANESE", "BALINESE"),
)
_SPACE = "[ \u00a0\u2009\u202f]"
#: Matches at a digit that is in the middle of a number.
_NUMBER_BEGAN = re.compile(
    rf"""(?<=\d) | (?<=\d[.,/:']) | (?<=(?<![\w.])\.) | (?<=(?<![\w)%-])[-\u2212])
    | (?<=(?<!\d{{4}})(?<=\d){_SPACE})\d{{3}}(?!\d)""",
    re.X,
)
#: Matches after a digit that is not its number's last.
_NUMBER_GOES_ON = re.compile(
    rf"""\d | (?!\.0+(?!\d))[.,/:'^]\d | e[-+]?\d | (?<!\d{{4}}){_SPACE}\d{{3}}(?!\d)
    | {_SPACE}(?:hundred|thousand|[mb]illion|trillion)\b""",
    re.I | re.X,
)
_NEGATION = re.compile(r"(?<=n)['\u2019]t\b", re.I)


def stands_whole(text: str, label: str) -> bool:
    start = text.find(label)
    while start >= 0:
        if _starts_at(text, start) and _ends_at(text, start + len(label)):
            return True
        start = text.find(label, start + 1)
    return False


def _starts_at(text: str, start: int) -> bool:
    if text[start].isdecimal() and _NUMBER_BEGAN.match(text, start):
        return False
    return not (start and _is_of_a_word(text[start - 1]) and _is_of_a_word(text[start]))


def _ends_at(text: str, end: int) -> bool:
    if text[end - 1].isdecimal():  # a unit may follow, as in 5kg
        return not _NUMBER_GOES_ON.match(text, end)
    goes_on = end < len(text) and _is_of_a_word(text[end]) and _is_of_a_word(text[end - 1])
    return not (goes_on or _NEGATION.match(text, end))


def _is_of_a_word(character: str) -> bool:
    """Whether it is a letter, a mark or a digit, of a script that parts its words."""
    is_part = unicodedata.category(character).startswith(("L", "M", "Nd"))
    return is_part and not unicodedata.name(character, "").startswith(_UNSPACED)
