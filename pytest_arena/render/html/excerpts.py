"""Cutting values of any size down to what an overview can hold, and marking each cut."""

from collections.abc import Mapping, Sequence
from typing import Any

from pytest_arena.core.text import clip

#: Characters in a table's cell.
SHORT = 80
_MAX_DEPTH = 12
_MAX_KEY = 200
_ITEM_COST = 8  # so that a million empty values are not free
_EXACT_IN_JAVASCRIPT = 2**53


def short(text: str, limit: int = SHORT) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def exact(value: object) -> object:
    """A JSON value whole, with the numbers that a browser would round or refuse as text."""
    if isinstance(value, dict):
        return {key: exact(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(exact, value))
    is_inexact = isinstance(value, int | float) and not abs(value) < _EXACT_IN_JAVASCRIPT
    return str(value) if is_inexact else value


class Excerpter:
    """Copies JSON values. A text keeps its start and its end, and a list its start."""

    def __init__(self, text_limit: int) -> None:
        self.text_limit = text_limit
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
            return _gap(len(value))
        if isinstance(value, Mapping):
            return self._mapping(value, depth + 1)
        if isinstance(value, list | tuple):
            return self._sequence(value, depth + 1)
        if isinstance(value, int | float) and abs(value) < _EXACT_IN_JAVASCRIPT:
            return value
        return None if value is None else self._text(str(value), self.text_limit)

    def _text(self, text: str, limit: int) -> str:
        self._room -= min(len(text), limit)
        return clip(text, limit)

    def _mapping(self, values: Mapping[object, object], depth: int) -> dict[str, object]:
        kept: dict[str, object] = {}
        for position, (key, value) in enumerate(values.items()):
            if self._room < -2 * self.text_limit:  # with some grace, to finish a small one
                return kept | {"...": _gap(len(values) - position)}
            kept[self._text(str(key), _MAX_KEY)] = self._copy(value, depth)
        return kept

    def _sequence(self, values: Sequence[object], depth: int) -> list[object]:
        kept: list[object] = []
        for position, value in enumerate(values):
            if self._room < 0:
                return [*kept, _gap(len(values) - position)]
            kept.append(self._copy(value, depth))
        return kept


def _gap(items: int) -> str:
    return f"[... {items:,} more ...]"
