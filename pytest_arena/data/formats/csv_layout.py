"""Finding a delimited file's separator, and the line on which its table begins."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from pytest_arena.core.errors import ArenaError
from pytest_arena.data.formats.headers import HEAD, Cells, ExpectedColumns, filled, find_header
from pytest_arena.data.formats.table import MAX_ROW
from pytest_arena.data.formulas import restore

#: The layout is judged by so many characters at the start of the file.
SAMPLE = 1 << 18

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;]*(?:\r\n?|\n)', re.IGNORECASE)


class Layout(NamedTuple):
    delimiter: str
    #: Whether it occurs in the header, outside quotes.
    splits: bool
    #: Whether a space follows each delimiter.
    spaced: bool
    #: The number of characters above the header.
    offset: int
    #: The header, and some rows below it.
    head: list[list[str]]
    #: The share of the first rows that are as wide as the header.
    fit: float


def rows(file: TextIO, lines: list[str], **dialect: Any) -> Iterator[list[str]]:
    """Each row's cells. `lines` holds the text of the row at hand, also when csv.Error ends it."""

    def source() -> Iterator[str]:
        size = 0
        while line := file.readline(MAX_ROW + 1):
            size = len(line) + (size if lines else 0)
            lines.append(line)
            if size > MAX_ROW:
                raise csv.Error("row larger than limit")
            yield line

    for cells in csv.reader(source(), **dialect):
        yield cells
        lines.clear()


def find_layout(
    sample: str, name: str, wanted: ExpectedColumns, usual: str, given: Cells | None
) -> Layout:
    """`usual` is the delimiter that the file's name suggests. With a `given` header, the first
    row that is not blank stands in for it."""
    delimiters = list(dict.fromkeys([usual, *_DELIMITERS]))
    offset = len(sample) - len(sample.lstrip("\ufeff"))
    if hint := _EXCEL_HINT.match(sample, offset):
        delimiters, offset = [hint[1]], hint.end()
    layouts = [found for each in delimiters if (found := _by(each, sample, offset, wanted, given))]
    if not layouts or not sample.strip(",; \t\r\n"):
        raise ArenaError(f"{name} is empty. It needs a header, and a row for each sample.")
    if given:
        return max(layouts, key=lambda layout: (len(layout.head[0]) == len(given), layout.fit))

    def merit(layout: Layout) -> tuple[int, bool, bool, int, float]:
        named, fit = wanted.matches(layout.head[0]), layout.fit
        return named, layout.splits, fit > 0.5, -layout.offset, fit

    best, *others = sorted(layouts, key=merit, reverse=True)
    tied = others and merit(others[0]) == merit(best)
    if tied and best.splits and not wanted.missing(best.head[0]):
        one, other = best.delimiter, others[0].delimiter
        raise ArenaError(
            f"{name}: its columns could be separated by {_DELIMITERS[one]} or by "
            f"{_DELIMITERS[other]}. Put `sep={one}` or `sep={other}` on its first line."
        )
    return best


def _by(
    delimiter: str, sample: str, offset: int, wanted: ExpectedColumns, given: Cells | None
) -> Layout | None:
    head: list[list[str]] = []
    places = []
    lines: list[str] = []
    file = io.StringIO(sample[offset:], newline="")
    for cells in rows(file, lines, delimiter=delimiter, skipinitialspace=True):
        text = "".join(lines)
        if head and offset + len(text) == SAMPLE:  # the sample ends within this row
            break
        if filled(cells):
            head.append([restore(cell) for cell in cells])
            places.append((offset, text))
        offset += len(text)
        if len(head) == HEAD:
            break
    if not head:
        return None
    index = 0 if given else find_header(head, wanted)
    header, (offset, text) = head[index], places[index]
    bare = re.sub('"[^"]*"', "x", text).rstrip(f"{delimiter}\r\n")
    spaced = not given and 0 < bare.count(delimiter) == bare.count(f"{delimiter} ")
    fit = sum(len(row) == len(header) for row in head[index:]) / len(head[index:])
    return Layout(delimiter, delimiter in bare, spaced, offset, head[index:], fit)
