"""Finding JSON objects in a reply."""

import json
import re
from collections.abc import Callable
from typing import Any

from pytest_arena.core.records import Json

# An object with no other inside it. Trying a parser at every brace would take quadratic time.
_FLAT_OBJECT = re.compile(r'\{\s*+(?=")(?:[^{}"\\]++|"(?:[^"\\]++|\\.)*+")*+\}')


def as_object(text: str) -> Json | None:
    """The object that is the whole text, fenced or not, with its keys in lower case."""
    unfenced = text.strip().strip("`").removeprefix("json").removeprefix("JSON").lstrip()
    if not unfenced.startswith("{"):
        return None
    try:
        found: Json = _DECODER.decode(unfenced)
    except (ValueError, RecursionError):
        return None
    return found


def replace_objects(text: str, replacement: Callable[[Json], str | None]) -> str:
    """Put other text in place of each object. One whose replacement is None stays."""

    def replace(match: re.Match[str]) -> str:
        found = as_object(match[0])
        new = None if found is None else replacement(found)
        return match[0] if new is None else new

    if (whole := as_object(text)) is not None and (new := replacement(whole)) is not None:
        return new
    return _FLAT_OBJECT.sub(replace, text)


def _fields(pairs: list[tuple[str, Any]]) -> Json:
    fields = {key.lower(): value for key, value in pairs}
    if any(fields[key.lower()] != value for key, value in pairs):
        raise ValueError("a key has two values")
    return fields


# Numbers stay as written, since 7 and 7.0 may be two labels.
_DECODER = json.JSONDecoder(object_pairs_hook=_fields, parse_float=str, parse_int=str, strict=False)
