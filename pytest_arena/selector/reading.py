"""Reading a context: which of its text is shown as current, and which is marked as past."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import NamedTuple

from pytest_arena.selector.wording import comparable

_PAST = r"(?:resolved|fixed|superseded|replaced|outdated)\b"
_STATE = (
    r"(?:earlier|already|previously|state|work|information|context|history"
    r"|(?:failure|issue|bug|error|problem|test|decision|item|note|fact|log|event)s)\b"
)
_HEADING = re.compile(r"\s*#+\s|\s*\*\*[^*]+\*\*:?\s*$|\w[\w ,/-]{0,40}:\s*$")
#: A heading over what is past, such as "Resolved test failures", but not "Fixed width columns".
_PAST_HEADING = re.compile(
    rf"\W*{_PAST}(?:[ ,/&]+(?:\w+ )?(?:{_STATE}|{_PAST})){{0,3}}(?:\W*$| \()"
    r"|\s*##+\W*(?:resolved|superseded|outdated)\b",
    re.IGNORECASE,
)
_PAST_LINE = re.compile(rf"[\s*+\[(-]*{_PAST}\**[:\])]", re.IGNORECASE)
_FENCE = re.compile(r"\s*(?:```|~~~)([\w+-]*)\s*$")
#: The languages of a fence that holds prose.
_PROSE = ("", "markdown", "md", "text")
#: Stands for text that is past, so that no phrase matches across it.
_GAP = ";"


class Reading(NamedTuple):
    """A context's whole text, and the part that it shows as current, both made `comparable`."""

    everything: str
    current: str


def is_marked_as_past(line: str) -> bool:
    return bool(_PAST_LINE.match(line))


@lru_cache(maxsize=4096)
def _read_line(line: str) -> tuple[str, bool, bool | None]:
    """Its text, whether it is marked as past, and if it is a heading, whether one of the past."""
    opens_past = bool(_PAST_HEADING.match(line)) if _HEADING.match(line) else None
    return comparable(line).strip(), is_marked_as_past(line), opens_past


def read(context: str, quoted: Container[str]) -> Reading:
    """`quoted` has the events' own lines. Neither they nor lines of code count as headings."""
    everything: list[str] = []
    current: list[str] = []
    in_past = in_code = False
    for line in context.splitlines():
        text, is_past, opens_past = _read_line(line)
        if fence := _FENCE.match(line):
            # Models often put their whole reply in a fence, whose headings are still headings.
            wraps_the_reply = not everything and fence[1] in _PROSE
            in_code = not in_code and not wraps_the_reply
        if opens_past is not None and not in_code and line.strip() not in quoted:
            in_past = opens_past
        if text:
            everything.append(text)
            current.append(_GAP if is_past or in_past else text)
    return Reading(f" {' '.join(everything)} ", f" {' '.join(current)} ")
