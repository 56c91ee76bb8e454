"""What a trained selector knows of each candidate. It is all computed from the inputs.

Most of it is about names: identifiers, paths and numbers. A feature holds only a name's shape, so
no word of a trace ends up in a selector file.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from pytest_arena.selector.candidates import Candidate
from pytest_arena.selector.policy import Policy
from pytest_arena.selector.wording import count_tokens, names, words

_SHAPES = {r"[^\W\dA-Z_]+": "a", r"[A-Z]+": "A", r"\d+": "0"}
_CAPITALS = re.compile(r"\b[A-Z]{3,}\b")
_MAX_SHAPE = 10
#: The `younger_than` features end below this step of `_scale`.
_OLDEST = 9


def indicators(policy: Policy) -> list[list[str]]:
    """For each candidate, the names of the yes-or-no features that it has.

    Selector files hold their weights by these names: to change a meaning, raise their version.
    """
    story = _Story(policy.request, policy.candidates)
    return [
        sorted({*story.describe(c), f"request_overlap={int(10 * policy.overlap[c])}"})
        for c in policy.candidates
    ]


def _scale(number: int) -> int:
    """0, 1, 2 for 2 and 3, 3 for 4 to 7, and so on."""
    return number.bit_length()


def _names(text: str) -> set[str]:
    return {*names(text), *_CAPITALS.findall(text)}


@lru_cache(maxsize=4096)
def _shape(name: str) -> str:
    """`HAT229` is `A0`, and `src/app.py` is `a/a.a`."""
    for letters, mark in _SHAPES.items():
        name = re.sub(letters, mark, name)
    return name[-_MAX_SHAPE:]


class _Story:
    def __init__(self, request: str, candidates: list[Candidate]) -> None:
        given = _names(request)
        #: Each candidate's names, but for those that the request gives.
        self._names = {c: _names(c.text) - given for c in candidates}
        self._words = {c: set(words(c.text)) for c in candidates}
        #: For each name, the active candidates that have it, oldest first.
        self._mentions: dict[str, list[Candidate]] = defaultdict(list)
        for candidate in candidates:
            if candidate.status == "active":
                for name in self._names[candidate]:
                    self._mentions[name].append(candidate)
        #: A turn is a run of candidates from one source. The newest is turn 0.
        turns = [list(turn) for _, turn in groupby(candidates, lambda c: c.source)][::-1]
        #: Each candidate's turn, and its place in that turn.
        self._places = {c: (n, i) for n, turn in enumerate(turns) for i, c in enumerate(turn)}
        self._last_position, self._last_source = candidates[-1].position, candidates[-1].source
        #: The words of each source's newest turn.
        self._latest = {
            turn[0].source: set().union(*map(self._words.__getitem__, turn)) for turn in turns[::-1]
        }

    def describe(self, candidate: Candidate) -> Iterator[str]:
        source, own = candidate.source, self._words[candidate]
        turn, place = self._places[candidate]
        yield f"kind={candidate.kind}"
        yield f"tokens={_scale(count_tokens(candidate.text))}"
        age = _scale(self._last_position - candidate.position)
        yield from (f"younger_than={step}" for step in range(age + 1, _OLDEST))
        yield f"turn={_scale(turn)},source={source},after={self._last_source}"
        yield f"place_in_turn={_scale(place)},source={source}"
        for other, said in self._latest.items():
            yield f"shares_with_last_{other}={_scale(len(own & said))},source={source}"
        newest = [name for name in self._names[candidate] if self._is_newest(candidate, name)]
        yield f"names={_scale(len(self._names[candidate]))}"
        yield f"newest_mentions={_scale(len(newest))},source={source}"
        yield f"has_newest_mention={bool(newest)},age={age}"
        yield f"has_newest_mention={bool(newest)},turn={min(turn, 4)},source={source}"
        for name in self._names[candidate]:
            yield f"mention={_shape(name)}"
        for name in newest:
            mentions, shape = self._mentions[name], _shape(name)
            by = "+".join(sorted({mention.source for mention in mentions}))
            yield f"newest_mention={shape}"
            yield f"newest_mention={shape},by={by}"
            yield f"newest_mention={shape},turn={_scale(turn)}"
            yield f"newest_mention={shape},after={self._last_source}"
            yield f"newest_mention={shape},first_by={mentions[0].source}"
            yield f"newest_mention={shape},of={_scale(len(mentions))}"
            yield f"newest_of={_scale(len(mentions))},by={by}"

    def _is_newest(self, candidate: Candidate, name: str) -> bool:
        return self._mentions[name][-1:] == [candidate]
