"""Matching a suite's regular expressions to an answer. One that takes too long raises TooSlow."""

import re
from collections.abc import Callable
from functools import lru_cache

from pytest_arena.core.text import as_text, one_line
from pytest_arena.core.traces import ToolCall
from pytest_arena.scorers.limited.matching import first_match, last_group
from pytest_arena.scorers.time_limit import ProcessPool, TooSlow

TIMEOUT_SECONDS = 1.0

#: So few steps take a fraction of a second at worst, and are not worth the trip to a process.
_FEW_STEPS = 10**8
#: A repeated group, a reference to a group, or a comment that could hide either.
_UNBOUNDED = re.compile(r"\)\s*[*+{]|\\\d|\(\?P=|#")

_matchers = ProcessPool("pytest_arena.scorers.limited.matching")


def search(pattern: re.Pattern[str], text: str) -> str | None:
    """The first match."""
    return _match(first_match, pattern, text)


def extract(pattern: re.Pattern[str], text: str) -> str | None:
    """The first group of the last match, or all of that match if the pattern has no group."""
    return _match(last_group, pattern, text)


def has_failed(call: ToolCall, sign: re.Pattern[str] | None) -> bool:
    """Whether the call is known to have failed, or its result matches `sign`."""
    return call.failed or (sign is not None and search(sign, as_text(call.result)) is not None)


def _match(
    function: Callable[[re.Pattern[str], str], str | None], pattern: re.Pattern[str], text: str
) -> str | None:
    if len(text) < _safe_length(pattern.pattern):
        return function(pattern, text)
    try:
        found: str | None = _matchers.call(
            function.__name__, pattern, text, seconds=TIMEOUT_SECONDS
        )
    except TooSlow as error:
        raise TooSlow(
            f"the pattern {one_line(pattern.pattern)} gave no result {error}. Rewrite it so that "
            "it backtracks less: a repeat within a repeat, such as (a+)+, is the usual cause."
        ) from None
    return found


@lru_cache
def _safe_length(pattern: str) -> float:
    """On a shorter text the pattern takes few steps, however it backtracks.

    The start and each repeat have a choice for each character, and each `?` or `|` has two.
    """
    if _UNBOUNDED.search(pattern):
        return 0
    repeats, forks = (sum(map(pattern.count, signs)) for signs in ("*+{", "?|"))
    return float((_FEW_STEPS / (len(pattern) * 2**forks + 1)) ** (1 / (repeats + 1))) - 1
