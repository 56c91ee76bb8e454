"""Putting a suite's regular expressions to an answer. One that takes too long raises TooSlow."""

import re

from pytest_arena.scorers.time_limit import Processes, TooSlow
from pytest_arena.text import as_text, one_line
from pytest_arena.traces import ToolCall

TIMEOUT_SECONDS = 1.0

_matchers = Processes("pytest_arena.scorers.limited.matching")


def search(pattern: re.Pattern[str], text: str) -> str | None:
    """The first match."""
    return _match("first_match", pattern, text)


def extract(pattern: re.Pattern[str], text: str) -> str | None:
    """The first group of the last match, or all of that match if the pattern has no group."""
    return _match("last_group", pattern, text)


def has_failed(call: ToolCall, sign: re.Pattern[str] | None) -> bool:
    """Whether the call is known to have failed, or its result matches `sign`."""
    return call.failed or (sign is not None and search(sign, as_text(call.result)) is not None)


def _match(function: str, pattern: re.Pattern[str], text: str) -> str | None:
    try:
        found: str | None = _matchers.call(function, pattern, text, seconds=TIMEOUT_SECONDS)
    except TooSlow as error:
        raise TooSlow(
            f"the pattern {one_line(pattern.pattern)} gave no result {error}. Rewrite it so that "
            "it backtracks less: a repeat within a repeat, such as (a+)+, is the usual cause."
        ) from None
    return found
