"""Walking through the JSON values that calls and their results hold."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from pytest_arena.core.text import as_text


def parsed(value: object) -> Any:
    """The object or list that a text spells, or else the value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return json.loads(value, parse_constant=str)
    return value


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is no object or list, with the name of its field."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from leaves(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, key)
    else:
        yield key, value


def fields_of(value: Any) -> Iterator[tuple[str, str]]:
    """The leaves, as text."""
    return ((key, as_text(leaf)) for key, leaf in leaves(value))


def rewritten(value: Any, rewrite: Callable[[str, str], str], key: str = "") -> Any:
    """`rewrite` gets each text in a JSON value, and the name of its field."""
    if isinstance(value, dict):
        return {rewrite(k, ""): rewritten(item, rewrite, k) for k, item in value.items()}
    if isinstance(value, list):
        return [rewritten(item, rewrite, key) for item in value]
    return rewrite(value, key) if isinstance(value, str) else value
