"""CSV and its kin: any of the usual separators, with or without lines above the header."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TextIO

from pytest_arena.data.formats.csv_layout import SAMPLE, Layout, find_layout
from pytest_arena.data.formats.csv_syntax import Malformed, Quotes, rows
from pytest_arena.data.formats.headers import ExpectedColumns, drop_unused, filled
from pytest_arena.data.formats.table import MAX_ROW, Table, over_limit
from pytest_arena.data.formulas import restore
from pytest_arena.errors import ArenaError
from pytest_arena.text import count, first_few, one_line


class _StrayQuote(ArenaError):
    """A fault that would be none if quotes were ordinary characters."""


def read_delimited(file: TextIO, name: str, wanted: ExpectedColumns, usual: str) -> Table:
    """`usual` is the delimiter that the file's name suggests."""
    layout = find_layout(file.read(SAMPLE), name, wanted, usual)
    try:
        return _Pass(name, layout).read(file, wanted, "strict")
    except _StrayQuote:
        if layout.delimiter == "\t":  # many programs write these without ever quoting
            with suppress(ArenaError):
                return _Pass(name, layout).read(file, wanted, "plain")
        raise


def _lines_in(text: str) -> int:
    return text.count("\n") or text.count("\r")


class _Pass:
    """One pass over the file, which knows where it is."""

    def __init__(self, name: str, layout: Layout) -> None:
        self.layout, self.unit = layout, f"{name}, line"
        self.columns = layout.header
        #: The row at hand, and the number of its first line.
        self.text, self.number = "", 1

    def read(self, file: TextIO, wanted: ExpectedColumns, quotes: Quotes) -> Table:
        file.seek(0)
        self.number += _lines_in(file.read(self.layout.offset))
        found = rows(file, self.layout.delimiter, quotes, self.layout.spaced)
        try:
            cells, self.text = next(found)
            header = [restore(cell) for cell in cells]
            self.columns = wanted.spell(header, self._place())
            wanted.require(self.columns, self._place())
            table = Table(list(self.columns))
            self._fill(table, self._data_rows(found), header)
        except Malformed as error:
            raise self._malformed(error) from None
        drop_unused(table, header)
        return table

    def _data_rows(self, found: Iterator[tuple[list[str], str]]) -> Iterator[list[str]]:
        """Without blank rows, the further headers of joined files, and a closing code fence."""
        separator = re.escape(self.layout.delimiter)
        blank = rf'[\s{separator}]*+|""(?:{separator}"")++\s*+'
        header = re.escape(self.text.rstrip("\r\n"))
        others = rf"|(?:\ufeff?{header}|```)[\r\n]*+" if len(self.columns) > 1 else ""
        is_no_data = re.compile(blank + others).fullmatch
        self.number += _lines_in(self.text)
        for cells, self.text in found:
            lines = _lines_in(self.text)
            if lines and self.layout.delimiter == "\t" and self._joins_rows(self.text):
                raise self._fault(
                    "a quote joins several lines, although each looks like a whole row. "
                    "Save the file as CSV or JSONL, where quotes have one meaning."
                )
            if not is_no_data(self.text):
                yield cells
            self.number += lines

    def _fill(self, table: Table, data_rows: Iterator[list[str]], header: list[str]) -> None:
        columns, size = self.columns, len(header)
        named = max(n for n, cell in enumerate(header, 1) if cell.strip() or n == 1)
        # Every row may end in a separator that the header lacks, or the reverse. If only some
        # do, a separator within a cell has more likely shifted them.
        width, odd_first_row = 0, None
        for cells in data_rows:
            if not width and len(cells) >= named:
                width = len(cells)
                odd_first_row = None if width == size else self._ragged(width)
            if len(cells) != width or (width > size and filled(cells[size:])):
                raise (len(cells) == size and odd_first_row) or self._ragged(len(cells))
            if width < size:
                cells += [""] * (size - width)
            values = map(restore, cells) if "'" in self.text else cells
            table.add(dict(zip(columns, values, strict=False)), self.unit, self.number)

    def _joins_rows(self, text: str) -> bool:
        tabs = [line.count("\t") for line in text.split("\n") if line.strip()]
        return len(tabs) > 1 and set(tabs) == {len(self.columns) - 1} != {0}

    def _ragged(self, cells: int) -> ArenaError:
        fix = (
            f"Put quotes around a cell that holds {self.layout.delimiter!r}."
            if cells > len(self.columns)
            else "The file may be cut off. If not, complete the row or remove it, and put "
            "quotes around a cell that holds a line break."
        )
        return self._fault(
            f"{one_line(self.text, 60)!r} has {count(cells, 'cell')}, "
            f"but the header has {len(self.columns)}. {fix}"
        )

    def _malformed(self, error: Malformed) -> ArenaError:
        if error.fault == "too long":
            place = f"{self._place()} (is a quote left open?)"
            return over_limit(place, "characters in a row", MAX_ROW)
        fix = 'quotes around the whole cell, and write each quote within it as "".'
        if error.fault == "after quote":
            return _StrayQuote(self._fault(f"text follows a cell's closing quote. Put {fix}"))
        fault = self._fault(
            f"a quote opens here and never closes. The file may be cut off. If not, put {fix}"
        )
        return _StrayQuote(fault) if self._joins_rows(error.text) else fault

    def _fault(self, what: str) -> ArenaError:
        return ArenaError(f"{self._place()}: {what} The columns are {first_few(self.columns, 20)}.")

    def _place(self) -> str:
        return f"{self.unit} {self.number}"
