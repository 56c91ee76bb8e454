"""Naming each of a suite's own files whose encoding had to be guessed."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_arena.data.formats.decoding import guess_note
from pytest_arena.files import display_path, encoding_of
from pytest_arena.scorers.keys import named_file
from pytest_arena.suites.loading import Suite

_TEXT = ("system_prompt", "prompt", "rubric", "program")
_JSON = ("schema", "output_schema", "tools")


def guessed_encodings(suites: Iterable[Suite]) -> list[str]:
    """A sentence for each. A wrong guess would send the model nonsense, and raise no error."""
    notes = []
    for path in dict.fromkeys(path for suite in suites for path in _text_files(suite)):
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a long inline schema)
            raw = path.read_bytes()
            if not (encoding := encoding_of(raw)).startswith("utf-8"):
                notes.append(f"{guess_note(display_path(path), raw, encoding)}.")
    return notes


def _text_files(suite: Suite) -> Iterator[Path]:
    if suite.file:
        yield suite.file
    written = list(suite.written.items())
    if scorers := suite.written.get("scorers"):
        written += (each for raw in scorers.members().values() for each in raw.members().items())
    for key, raw in written:
        if key in (*_TEXT, *_JSON) and (path := named_file(raw.value)):
            yield raw.folder / path
        elif key in _JSON and isinstance(raw.value, str | Path):
            yield raw.folder / raw.value
