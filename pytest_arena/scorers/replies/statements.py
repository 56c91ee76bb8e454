"""What a reply says about its label, and how firmly."""

import re
from enum import IntEnum
from typing import NamedTuple, Self

from pytest_arena.scorers.replies.hedges import is_hedged
from pytest_arena.scorers.replies.labels import DECORATION, Labels, Mention

_CUES_AT_EACH_END = 500
_OR = re.compile(rf"\bor(?: the)?{DECORATION}$", re.I)


class Force(IntEnum):
    REFUSAL = 0  # The answer is not listed.
    REMARK = 1  # B is better.
    SENTENCE = 2  # The answer is B.
    FIELD = 3  # Answer: B
    FINAL = 4  # Final answer: B


class Statement(NamedTuple):
    start: int
    end: int
    #: None where the statement hedges or refuses.
    label: int | None
    force: Force
    #: The noun that introduces the label, such as "grade".
    key: str = ""
    #: It names an option by its text alone.
    by_text: bool = False

    @classmethod
    def of(
        cls, text: str, labels: Labels, start: int, mention: Mention, force: Force, key: str = ""
    ) -> Self:
        """The statement that ends with this mention. It has no label if that is hedged."""
        is_alternative = _OR.search(text, max(0, start - 20), start)
        label = None if is_alternative or is_hedged(text, mention, labels) else mention.label
        return cls(start, mention.end, label, force, key, mention.kind == "text")


def cues(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    """The pattern's matches. Of very many, as from a model in a loop, only the first and last."""
    found = list(pattern.finditer(text))
    del found[_CUES_AT_EACH_END:-_CUES_AT_EACH_END]
    return found
