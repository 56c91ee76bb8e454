"""Splitting text and JSON into passages: lines, and fields with their names."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from pytest_arena.selector.wording import words

#: The most characters in a passage, and in the neighbouring passages that make one event.
MAX_LENGTH = 160

_SENTENCE_END = re.compile(r"(?<=[.!?]) ")
COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


def runs_of(value: Any, name: str) -> Iterator[list[str]]:
    """Runs of passages, each short enough for one event. `name` labels a bare JSON value."""
    run: list[str] = []
    passages = _lines(value) if isinstance(value, str) else _fields(value, name)
    for passage in passages:
        if run and (passage is None or len(joined([*run, passage])) > MAX_LENGTH):
            yield run
            run = []
        if passage and words(passage):
            run.append(passage)
    if run:
        yield run


def joined(run: list[str]) -> str:
    """Fields share a line, and lines stay lines."""
    return "".join(passage + _separator(passage) for passage in run[:-1]) + "".join(run[-1:])


def _separator(passage: str) -> str:
    if passage.endswith('":'):
        return " "
    return ", " if passage.startswith('"') else "\n"


def _lines(text: str) -> Iterator[str]:
    for line in COLOUR.sub("", text).splitlines():
        line = " ".join(line.split())
        if len(line) <= MAX_LENGTH:
            yield line
        else:
            for sentence in _SENTENCE_END.split(line):
                yield from _wrapped(sentence)


def _wrapped(text: str) -> list[str]:
    if len(text) <= MAX_LENGTH:
        return [text]
    # textwrap takes quadratic time on one long word.
    text = re.sub(rf"\S{{{MAX_LENGTH}}}", r"\g<0> ", text)
    return textwrap.wrap(text, MAX_LENGTH, break_on_hyphens=False)


def _fields(value: Any, name: str) -> Iterator[str | None]:
    """None stands between two records of a list, which should not share an event."""
    label = f"{_json(name)}:"
    if isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, dict) or _holds_records(item):
                yield from _wrapped(f"{_json(key)}:")
            yield from _fields(item, key)
    elif _holds_records(value):
        for item in value:
            yield from _fields(item, name)
            yield None
    elif len(field := f"{label} {_json(value)}") <= MAX_LENGTH and "\\n" not in field:
        yield field
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, name)
    else:
        yield from _wrapped(label)
        yield from _lines(str(value))


def _holds_records(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict | list) for item in value)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
