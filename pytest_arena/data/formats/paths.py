"""Columns that are named by a JMESPath, such as `answers[*].text`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.text import one_line

#: A path that holds none of these is only a name.
_SYNTAX = re.compile(r"[.\[{(|]")
#: In these kinds of parsed node, only the first child reads the row. The others read its result.
_CHAINS = ("subexpression", "index_expression", "pipe")


class ColumnPath:
    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled
        #: The names of the columns that it reads.
        self.roots = _roots(compiled.parsed)

    def search(self, row: Mapping[str, object], place: str) -> object:
        try:
            return self._compiled.search(row)
        except (ValueError, TypeError) as error:
            if getattr(error, "actual_type", None) == "null":  # such as length() of an empty cell
                return None
            raise ArenaError(
                f"{place}: the path {self._compiled.expression!r} fails. "
                f"{one_line(str(error), 200)}. Correct the path, or the row."
            ) from None


def column_path(name: str) -> ColumnPath | None:
    """The name as a path, or None if it can only be a plain name."""
    if _SYNTAX.search(name):
        import jmespath

        with suppress(ValueError, RecursionError):
            return ColumnPath(jmespath.compile(name))
    return None


def _roots(node: dict[str, Any]) -> set[str]:
    if node["type"] == "field":
        return {node["value"]}
    if node["type"] == "expref":
        return set()
    is_chain = node["type"] in _CHAINS or node["type"].endswith("projection")
    return set().union(*map(_roots, node["children"][:1] if is_chain else node["children"]))
