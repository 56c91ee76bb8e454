"""Splitting delimited text into rows of cells.

Both functions keep `lines` filled with the text of the row at hand, for use in messages.
"""

import csv
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, TextIO

from pytest_arena.data.formats.table import MAX_ROW


class Untidy(Exception):
    """The text is for `csv_rows` to split, or to refuse."""


def csv_rows(file: TextIO, lines: list[str], **dialect: Any) -> Iterator[list[str]]:
    def noted() -> Iterator[str]:
        size = 0
        for line in _lines_of(file):
            size = size + len(line) if lines else len(line)
            lines.append(line)
            if size > MAX_ROW:
                raise csv.Error("row larger than limit")
            yield line

    for cells in csv.reader(noted(), **dialect):
        yield cells
        lines.clear()


def tidy_rows(file: TextIO, lines: list[str], delimiter: str) -> Iterator[list[str]]:
    """As `csv_rows`, but four times as fast on long cells. The file's lines end in line feeds.

    Raises `Untidy` at a stray quote, or a lone carriage return outside quotes.
    """
    source, limit = _lines_of(file), min(csv.field_size_limit(), MAX_ROW)
    for line in source:
        lines[:], size, parts = (line,), len(line), line.split('"')
        if len(parts) % 2 == 0:  # a quoted cell goes on
            for line in source:
                lines.append(line)
                if (size := size + len(line)) > limit or ('"' in line and line.count('"') % 2):
                    break
            parts = "".join(lines).split('"')
        # A quoted cell is left as one quote, and one more for each that is doubled within it.
        outline = '"'.join(parts[::2]).removesuffix("\n").removesuffix("\r")
        if size > limit or len(parts) % 2 == 0 or "\r" in outline:
            raise Untidy
        cells, quoted = outline.split(delimiter) if outline else [], iter(parts[1::2])
        for index, cell in enumerate(cells if len(parts) > 1 else ()):
            if '"' in cell:
                if cell.strip('"'):
                    raise Untidy
                cells[index] = '"'.join(islice(quoted, len(cell)))
        yield cells


def _lines_of(file: TextIO) -> Iterator[str]:
    return iter(partial(file.readline, MAX_ROW + 1), "")
