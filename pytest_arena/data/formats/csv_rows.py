"""Splitting delimited text into rows of cells, exactly as the `csv` module does."""

import csv
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, TextIO

from pytest_arena.data.formats.table import MAX_ROW


def csv_rows(file: TextIO, lines: list[str], **dialect: Any) -> Iterator[list[str]]:
    """Each row's cells. `lines` is kept filled with the current row's text, for use in errors."""
    source = iter(partial(file.readline, MAX_ROW + 1), "")
    if not (dialect.get("skipinitialspace") or dialect.get("quoting")):
        yield from _tidy_rows(source, lines, dialect["delimiter"])
    source = chain(lines.copy(), source)
    lines.clear()

    def noted() -> Iterator[str]:
        size = 0
        for line in source:
            size = size + len(line) if lines else len(line)
            lines.append(line)
            if size > MAX_ROW:
                raise csv.Error("row larger than limit")
            yield line

    for cells in csv.reader(noted(), **dialect):
        yield cells
        lines.clear()


def _tidy_rows(source: Iterator[str], lines: list[str], delimiter: str) -> Iterator[list[str]]:
    """The rows up to the first with a stray quote, whose text is then left in `lines`.

    `csv` looks at one character at a time, which is four times slower on long cells.
    """
    size, limit = 0, min(csv.field_size_limit(), MAX_ROW)
    for line in source:
        lines.append(line)
        if (size := size + len(line)) > limit:
            return
        if len(lines) > 1 and ('"' not in line or line.count('"') % 2 == 0):
            continue  # within a quoted cell
        parts = "".join(lines).split('"')
        if len(parts) % 2 == 0:
            continue
        # A quoted cell is left as one quote, and one more for each that is doubled within it.
        outline = '"'.join(parts[::2]).rstrip("\r\n")
        cells, quoted = outline.split(delimiter) if outline else [], iter(parts[1::2])
        for index, cell in enumerate(cells if len(parts) > 1 else ()):
            if '"' in cell:
                if cell.strip('"'):
                    return
                cells[index] = '"'.join(islice(quoted, len(cell)))
        yield cells
        lines.clear()
        size = 0
