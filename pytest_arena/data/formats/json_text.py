"""Parsing JSON and JSON Lines, and saying on which line they break."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from pytest_arena.core.text import one_line
from pytest_arena.data.formats.values import NumberText

SPACE = " \t\r\n\f\xa0\ufeff\x1a"  # the last two are left where files were joined
_NOT_SPACE = re.compile(f"[^{SPACE}]")


class Parsed(NamedTuple):
    """A value, and what is wrong with it. It is None if the `problem` kept it from being read."""

    line: int
    value: Any
    problem: str = ""


class JsonReader:
    """`as_spelt` gives each number as its text. Otherwise NaN and infinity are problems."""

    def __init__(self, max_depth: int, *, as_spelt: bool = False) -> None:
        self.too_deep = f"nested more than {max_depth} levels deep"
        self._problem = ""
        self._decode = json.JSONDecoder(
            object_pairs_hook=self._object,
            parse_int=NumberText if as_spelt else int,
            parse_float=NumberText if as_spelt else self._finite,
            parse_constant=NumberText if as_spelt else self._finite,
            strict=not as_spelt,  # in a cell, a raw tab has only one meaning
        ).raw_decode

    def values(self, text: str, line: int = 1, *, items: bool = False) -> Iterator[Parsed]:
        """Values that follow one another, or the `items` of a list, up to one that is not JSON."""
        at = _after_space(text, text.index("[") + 1 if items else 0)
        counted = 0  # `line` takes in the line breaks up to here
        try:
            while not (text.startswith("]", at) if items else at == len(text)):
                line += text.count("\n", counted, at)
                counted, self._problem = at, ""
                value, at = self._decode(text, at)
                yield Parsed(line, value, self._problem)
                at = _after_space(text, at)
                if items and text.startswith(",", at):
                    at = _after_space(text, at + 1)
            if items and (at := _after_space(text, at + 1)) < len(text):
                raise json.JSONDecodeError("There is more after the list", text, at)
        except json.JSONDecodeError as error:
            rest = one_line(text[error.pos : error.pos + 200], 40)
            where = f"column {error.colno}, {rest!r}" if rest else "the end"
            line += text.count("\n", counted, error.pos)
            yield Parsed(line, None, f"not JSON: {error.msg.removesuffix(' at')} at {where}")
        except RecursionError:
            yield Parsed(line, None, self.too_deep)
        except ValueError:
            yield Parsed(line, None, "holds a number with too many digits")

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            self._problem = f"the key {one_line(key, 70)!r} appears twice; keep one"
        return found

    def _finite(self, text: str) -> float:
        if not math.isfinite(number := float(text)):
            self._problem = f"{one_line(text, 20)} is no finite number; write null for no value"
        return number


def numbered_lines(file: TextIO, limit: int) -> Iterator[tuple[int, str | None]]:
    """None stands for a line that is longer than the limit."""
    for number, text in enumerate(iter(lambda: file.readline(limit + 1), ""), 1):
        too_long = len(text) > limit and not text.endswith("\n")
        yield number, None if too_long else text.rstrip()
        while too_long and text and not text.endswith("\n"):
            text = file.readline(limit)


def _after_space(text: str, at: int) -> int:
    found = _NOT_SPACE.search(text, at)
    return found.start() if found else len(text)
