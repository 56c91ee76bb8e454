"""Reading a context: which of its text is shown as current, and which is marked as past."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import NamedTuple

from pytest_arena.selector.wording import spelling

_PAST = r"(?:resolved|fixed|superseded|replaced|outdated)\b"
_STATE = (
    r"(?:earlier|already|previously|state|work|information|context|history"
    r"|(?:failure|issue|bug|error|problem|test|decision|item|note|fact|log|event)s)\b"
)
_HEADING = re.compile(r"\s*#+\s|\s*\*\*[^*]+\*\*:?\s*$|\w[\w ,/-]{0,40}:\s*$")
#: "Fixed earlier" and "Resolved test failures" are such headings. "Fixed width columns" is not.
_PAST_HEADING = re.compile(
    rf"\W*{_PAST}(?:[ ,/&]+(?:\w+ )?(?:{_STATE}|{_PAST})){{0,3}}(?:\W*$| \()"
    r"|\s*##+\W*(?:resolved|superseded|outdated)\b",
    re.IGNORECASE,
)
_PAST_LINE = re.compile(rf"[\s*+\[(-]*{_PAST}\**[:\])]", re.IGNORECASE)
_FENCE = re.compile(r"\s*(?:```|~~~)([\w+-]*)\s*$")
_PROSE = ("", "markdown", "md", "text")
#: Stands for text that is past, so that no phrase matches across it.
_GAP = ";"


class Reading(NamedTuple):
    """Both are spelt as `spelling` does."""

    everything: str
    current: str


def is_marked_as_past(line: str) -> bool:
    return bool(_PAST_LINE.match(line))


@lru_cache(maxsize=4096)
def _read_line(line: str) -> tuple[str, bool, bool | None]:
    """Its spelling, whether it is marked as past, and for a heading whether it opens the past."""
    opens_past = bool(_PAST_HEADING.match(line)) if _HEADING.match(line) else None
    return spelling(line).strip(), is_marked_as_past(line), opens_past


def read(context: str, quoted: Container[str]) -> Reading:
    """A line of code is no heading, and nor is one of the lines that are `quoted` from events."""
    everything: list[str] = []
    current: list[str] = []
    in_past = in_code = False
    for line in context.splitlines():
        text, is_past, opens_past = _read_line(line)
        if fence := _FENCE.match(line):
            # Models often put their whole reply in a fence, whose headings are still headings.
            in_code = not in_code and (bool(everything) or fence[1] not in _PROSE)
        if opens_past is not None and not in_code and line.strip() not in quoted:
            in_past = opens_past
        if text:
            everything.append(text)
            current.append(_GAP if is_past or in_past else text)
    return Reading(f" {' '.join(everything)} ", f" {' '.join(current)} ")
