"""Giving one spelling to text that reads the same."""

import re
import unicodedata

_PUNCTUATION = str.maketrans(
    "“”„«»‘’−–。、【】「」",  # noqa: RUF001
    '"""""\'\'--.,[][]',
    "\r\u200b\u2060\ufe0f\ufeff",
)
# Python sorts a run of combining marks in quadratic time, so it gets short pieces.
_NOT_ASCII = re.compile(r".?[^\x00-\x7f]{1,200}")
_LATEX_STYLE = re.compile(r"\\(?:(?:text|math)[a-z]{0,6}|bf|rm|displaystyle|left|right)\b|\\[,;!]")
_HTML_STYLE = re.compile(r"</?(?:b|strong|em|code)>")
_SPACES = re.compile(r"[^\S\n]{2,}|[^\S\n ]")
_BLANK_LINES = re.compile(r"\n\s*\n")


def plain(text: str) -> str:
    """The text in one Unicode form, with ASCII punctuation, single spaces and no font commands."""
    if not text.isascii():
        text = _NOT_ASCII.sub(_normalised, text)
    text = _LATEX_STYLE.sub("", text.translate(_PUNCTUATION))
    text = _SPACES.sub(" ", _HTML_STYLE.sub("**", text))
    return _BLANK_LINES.sub("\n\n", text).strip()


def _normalised(run: re.Match[str]) -> str:
    text = unicodedata.normalize("NFKC", run[0])
    # A few ligatures stand for whole phrases, and a run of them would multiply the work.
    return text if len(text) <= 4 * len(run[0]) + 20 else run[0]
