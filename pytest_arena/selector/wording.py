"""Counting, comparing and ordering text, with no model and no tokenizer."""

import hashlib
import math
import re
import unicodedata
from functools import lru_cache

BYTES_PER_TOKEN = 4

_UNSPACED = "\u0e00-\u0e7f\u2e80-\u9fff"  # scripts in which no space marks where a word ends
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_SYMBOL = (
    r"[<>=!]=+|[-+*/%&|^:]=|<<|>>|->|=>|\+\+|--|&&|\|\||\*\*|//|::|\?[?.]"
    r"|[-+*/%&|^~<>=#$@\u00b1\u00d7\u00f7\u00a2-\u00a5\u20a0-\u20bf\u2190-\u22ff]"
    r"|\\(?![\"'])|!(?=[\w(])|(?<=\w)[(\[]"
)
_LETTERS = rf"[^\W{_UNSPACED}]+"
#: A number keeps its sign, and C++ and C# are not C. Within a word, a hyphen is no symbol.
_TERM = re.compile(
    rf"([{_UNSPACED}]|(?:(?<![\w)\]])-(?=\d))?{_LETTERS}(?:(?:\+\+|#)(?!\w))?)(?:-(?=\w))?"
    rf"|({_SYMBOL})"
)
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3})(?=[^\s*])([^*\n]+)(?<=\S)\1(?![\w*])")
_TOKEN = re.compile(r"\w+(?:(?:[-./:]|/\./|/\.)\w+)*")
_UNLIKE_A_WORD = re.compile(r"[\d_/]|\w\w\.\w|[a-z][A-Z]")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060-\u2064\ufeff]")


def size(text: str) -> int:
    """In bytes of UTF-8."""
    return len(text.encode(errors="replace"))


def count_tokens(text: str) -> int:
    """UTF-8 bytes over four, rounded up. Leaving out spaces does not fool it."""
    return math.ceil(size(text) / BYTES_PER_TOKEN)


def cut(text: str, tokens: int) -> str:
    """The start of the text that fits in so many tokens."""
    return text.encode(errors="replace")[: tokens * BYTES_PER_TOKEN].decode(errors="ignore")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold()


def words(text: str) -> list[str]:
    return _WORD.findall(_folded(text))


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """The words between single spaces, so that `plain(a) in plain(b)` matches whole words."""
    return f" {' '.join(words(text))} "


@lru_cache(maxsize=4096)
def comparable(text: str, *, symbols: bool = True) -> str:
    """As `plain`, but it keeps operators and symbols, so that `x < 1` differs from `x > 1`."""
    terms = _TERM.findall(_EMPHASIS.sub(r"\2", _folded(text)))
    return f" {' '.join(word or symbol for word, symbol in terms if word or symbols)} "


def names(text: str) -> list[str]:
    """Identifiers, paths and numbers: what is not an ordinary word."""
    return [token for token in _TOKEN.findall(text) if _UNLIKE_A_WORD.search(token)]


def digest(*parts: object) -> str:
    """A short hash. Sorting by `digest(seed, name)` is a shuffle that is the same everywhere."""
    text = "\0".join(map(str, parts))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def draw(limit: int, *seed: object) -> int:
    """A number from 0 to `limit - 1` that depends on the seed alone."""
    return int(digest(*seed), 16) % limit
