"""Cutting values of any size down to what a page can hold, and marking each cut."""

from collections.abc import Mapping, Sequence
from typing import Any

from pytest_arena.text import clip

_MAX_DEPTH = 12
_MAX_KEY = 200
_ITEM_COST = 8  # so that a million empty values are not free
_EXACT_IN_JAVASCRIPT = 2**53


def short(text: str, limit: int = 80) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


class Excerpter:
    """Copies JSON values. A text keeps its start and its end, and so does a list."""

    def __init__(self, text_limit: int) -> None:
        self.text_limit = text_limit
        #: Whether anything has been left out.
        self.cut = False
        self._room = 0

    def __call__(self, value: object, room: int) -> Any:
        """A copy of about `room` characters at most."""
        self._room = room
        return self._copy(value, 0)

    def _copy(self, value: object, depth: int) -> object:
        self._room -= _ITEM_COST
        if isinstance(value, str):
            return self._text(value, self.text_limit)
        if isinstance(value, Mapping | list | tuple) and depth == _MAX_DEPTH:
            return self._gap(len(value))
        if isinstance(value, Mapping):
            return self._mapping(value, depth + 1)
        if isinstance(value, list | tuple):
            return self._sequence(value, depth + 1)
        if isinstance(value, int | float) and abs(value) < _EXACT_IN_JAVASCRIPT:
            return value
        return None if value is None else self._text(str(value), self.text_limit)

    def _text(self, text: str, limit: int) -> str:
        self.cut |= len(text) > limit
        self._room -= min(len(text), limit)
        return clip(text, limit)

    def _mapping(self, values: Mapping[object, object], depth: int) -> dict[str, object]:
        kept: dict[str, object] = {}
        for position, (key, value) in enumerate(values.items()):
            if self._room < -2 * self.text_limit:  # with some grace, to finish a message or a step
                return kept | {"...": self._gap(len(values) - position)}
            kept[self._text(str(key), _MAX_KEY)] = self._copy(value, depth)
        return kept

    def _sequence(self, values: Sequence[object], depth: int) -> list[object]:
        kept: list[object] = []
        for position, value in enumerate(values):
            if self._room < 0:
                return [*kept, *self._ending(values, position, depth)]
            kept.append(self._copy(value, depth))
        return kept

    def _ending(self, values: Sequence[object], position: int, depth: int) -> list[object]:
        """An outermost list keeps its last item: the final answer, or how the episode ended."""
        left = len(values) - position
        if depth > 1:
            return [self._gap(left)]
        gap = [self._gap(left - 1)] if left > 1 else []
        self._room = 2 * self.text_limit
        return [*gap, self._copy(values[-1], depth)]

    def _gap(self, items: int) -> str:
        self.cut = True
        return f"[... {items:,} more ...]"
