"""CSV and its kin: any of the usual separators, with or without lines above the header."""

import csv
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from io import TextIOWrapper
from itertools import chain
from typing import TextIO, cast

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.text import count, first_few, one_line
from pytest_arena.data.formats.csv_layout import SAMPLE, Layout, find_layout
from pytest_arena.data.formats.csv_rows import Untidy, csv_rows, tidy_rows
from pytest_arena.data.formats.headers import drop_unused, filled
from pytest_arena.data.formats.options import Request
from pytest_arena.data.formats.table import MAX_CELL, MAX_ROW, Skipped, Table, over_limit
from pytest_arena.data.formulas import restore

#: `csv` has one limit on a cell's size for the whole process. It is raised only while we read.
_FIELD_LIMIT = threading.Lock()


class _StrayQuote(ArenaError):
    """A fault that would be none if quotes were ordinary characters."""


def read_delimited(file: TextIO, request: Request, usual: str) -> Table:
    """`usual` is the delimiter that the file's name suggests."""
    with _FIELD_LIMIT:
        users_limit = csv.field_size_limit(MAX_CELL)
        try:
            layout = find_layout(file.read(SAMPLE), request, usual)
            if not layout.spaced:
                with suppress(Untidy):
                    return _Reader(request, layout).read_tidy(file)
            return _Reader(request, layout).read(file, quoted=True)
        except _StrayQuote:
            if layout.delimiter == "\t":  # many programs write these without ever quoting
                with suppress(ArenaError):
                    return _Reader(request, layout).read(file, quoted=False)
            raise
        finally:
            csv.field_size_limit(users_limit)


class _Reader:
    """Reads the file once, and keeps track of the line for its messages."""

    def __init__(self, request: Request, layout: Layout) -> None:
        self.request, self.layout, self.unit = request, layout, f"{request.name}, line"
        self.columns = list(layout.head[0])
        #: The lines of the row at hand, and the number of the first.
        self.lines: list[str] = []
        self.number = 1

    def read_tidy(self, file: TextIO) -> Table:
        self._go_to_header(file, newline="\n")  # which is found faster than any of three endings
        rows = tidy_rows(file, self.lines, self.layout.delimiter)
        return self._table(next(rows), rows)

    def read(self, file: TextIO, *, quoted: bool) -> Table:
        self._go_to_header(file, newline="")
        rows = csv_rows(
            file,
            self.lines,
            delimiter=self.layout.delimiter,
            skipinitialspace=self.layout.spaced,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            strict=True,
        )
        try:
            return self._table(next(rows), rows)
        except csv.Error as error:
            raise self._malformed(str(error)) from None

    def _go_to_header(self, file: TextIO, newline: str) -> None:
        file.seek(0)
        cast(TextIOWrapper, file).reconfigure(newline=newline)
        above = file.read(self.layout.offset)
        self.number += above.count("\n") or above.count("\r")

    def _table(self, first: list[str], rest: Iterator[list[str]]) -> Table:
        given = self.request.header
        header = list(given or map(restore, first))
        head = () if given else self.layout.head
        self.columns = self.request.wanted.columns_of(header, self._place(), head)
        if given and not self.request.is_header(first):
            if filled(first[len(header) :]) or len(first) < len(header):
                self.request.check_width(len(first), self._place())
            data_rows = self._data_rows(chain([first], rest), header_text="")
        else:
            data_rows = self._data_rows(rest, header_text="".join(self.lines))
            self.number += len(self.lines)
        table = Table(list(self.columns))
        self._fill(table, data_rows, header)
        drop_unused(table, header)
        return table

    def _data_rows(self, rows: Iterator[list[str]], header_text: str) -> Iterator[list[str]]:
        """Without blank rows, the further headers of joined files, and a closing code fence."""
        separator = re.escape(self.layout.delimiter)
        blank = rf'[\s{separator}]*+|""(?:{separator}"")++\s*+'
        header = re.escape(header_text.rstrip("\r\n"))
        others = rf"|(?:\ufeff?{header}|```)[\r\n]*+" if len(self.columns) > 1 else ""
        is_no_data = re.compile(blank + others).fullmatch
        skipped = Skipped(self.unit)
        for cells in rows:
            if self.layout.delimiter == "\t" and self._joins_rows():
                raise self._fault(
                    "a quote joins several lines, although each looks like a whole row. "
                    "Save the file as CSV or JSONL, where quotes have one meaning."
                )
            if is_no_data(text := "".join(self.lines)):
                skipped.add(self.number, lines=len(self.lines), characters=len(text))
            else:
                yield cells
            self.number += len(self.lines)

    def _fill(self, table: Table, data_rows: Iterator[list[str]], header: list[str]) -> None:
        columns, size = self.columns, len(header)
        least = max(n for n, cell in enumerate(header, 1) if cell.strip() or n == 1)
        # The first row sets the width, since every row may end in a separator that the header
        # lacks, or the reverse. If only some do, a separator within a cell has shifted them.
        width, first_row_fault = None, None
        for cells in data_rows:
            if width is None and len(cells) >= least:
                width = len(cells)
                first_row_fault = None if width == size else self._ragged(width)
            if len(cells) != width or (width > size and filled(cells[size:])):
                if first_row_fault and len(cells) == size:  # so the first row was the odd one
                    raise first_row_fault
                raise self._ragged(len(cells))
            if width < size:
                cells += [""] * (size - width)
            values = [restore(cell) if cell[:1] == "'" else cell for cell in cells]
            table.add(dict(zip(columns, values, strict=False)), self.unit, self.number)

    def _joins_rows(self) -> bool:
        """Whether the row spans several lines, each with as many tabs as a whole row has."""
        tabs = [line.count("\t") for line in self.lines if line.strip()]
        return len(tabs) > 1 and len(self.columns) > 1 and set(tabs) == {len(self.columns) - 1}

    def _ragged(self, cells: int) -> ArenaError:
        fix = (
            f"Put quotes around a cell that holds {self.layout.delimiter!r}."
            if cells > len(self.columns)
            else "The file may be cut off. If not, complete the row or remove it, and put "
            "quotes around a cell that holds a line break."
        )
        return self._fault(
            f"{one_line(''.join(self.lines), 60)!r} has {count(cells, 'cell')}, "
            f"but the header has {len(self.columns)}. {fix}"
        )

    def _malformed(self, problem: str) -> ArenaError:
        if "limit" in problem:
            what, limit = ("cell", MAX_CELL) if "field" in problem else ("row", MAX_ROW)
            place = f"{self._place()} (is a quote left open?)"
            return over_limit(place, f"characters in a {what}", limit)
        fix = 'quotes around the whole cell, and write each quote within it as "".'
        if "expected after" in problem:
            return _StrayQuote(self._fault(f"text follows a cell's closing quote. Put {fix}"))
        fault = self._fault(
            f"a quote opens here and never closes. The file may be cut off. If not, put {fix}"
        )
        return _StrayQuote(fault) if self._joins_rows() else fault

    def _fault(self, what: str) -> ArenaError:
        return ArenaError(f"{self._place()}: {what} The columns are {first_few(self.columns, 20)}.")

    def _place(self) -> str:
        return f"{self.unit} {self.number}"
