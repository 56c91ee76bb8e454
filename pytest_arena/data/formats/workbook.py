"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import column_index_from_string

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.text import first_few
from pytest_arena.data.formats.headers import HEAD_ROWS, drop_unused, filled, find_header, folded
from pytest_arena.data.formats.options import Request
from pytest_arena.data.formats.table import MAX_CELLS, Table, over_limit
from pytest_arena.data.formats.values import cell_text

MAX_UNPACKED = 256_000_000  # bytes
_SHEET_ROWS = 1_048_576

_MERGE = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
#: A formula whose stored result is missing or 0. The type `str` marks a result that is empty text.
_FORMULA = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v>(0?)</v>)?</c>'
)
_CONTROL_ESCAPE = re.compile("_x(00[01][0-9A-F])_")

Numbered = Iterator[tuple[int, list[str]]]


def read_workbook(path: Path, request: Request) -> Table:
    name = request.name
    with zipfile.ZipFile(path) as archive, path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        if "xl/workbook.xml" not in archive.namelist():
            raise ArenaError(
                f"{name} is a zip archive, but no xlsx workbook. "
                "Unpack it, or save the table as xlsx or CSV."
            )
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
            raise over_limit(name, "bytes in an unpacked workbook", MAX_UNPACKED)
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            chosen = _choose_sheet(book.worksheets, request)
            # Reading row by row, openpyxl tells of neither merged cells nor missing results.
            xml = archive.read(chosen._worksheet_path)
            place = f"{name}, sheet {chosen.title}"
            _check_computed(xml, archive.read("xl/workbook.xml"), place)
            return _table(_unmerged(_rows(chosen, place), xml), f"{place}, row", request)


def _check_computed(sheet_xml: bytes, book_xml: bytes, place: str) -> None:
    # XlsxWriter stores 0 for every formula, and asks the spreadsheet to compute them on opening.
    placeholders = b'fullCalcOnLoad="1"' in book_xml
    for formula in _FORMULA.finditer(sheet_xml):
        if placeholders or not formula[2]:
            raise ArenaError(
                f"{place}: cell {formula[1].decode()} is a formula with no stored result. "
                "Open the workbook in a spreadsheet and save it, or store the cell as text."
            )


def _choose_sheet(sheets: list[Any], request: Request) -> Any:
    name, wanted = request.name, request.wanted
    if (title := request.sheet) is not None:
        for sheet in sheets:
            if folded(sheet.title) == folded(title):
                return sheet
        titles = first_few((sheet.title for sheet in sheets), 20)
        raise ArenaError(f"{name} has no sheet {title!r}. Choose from {titles}.")
    missing = {}
    for sheet in sheets:
        head = [cells for _, cells in islice(_rows(sheet, name), HEAD_ROWS)]
        if head and sheet.sheet_state == "visible":
            missing[sheet] = len(wanted.missing(request.header or head[find_header(head, wanted)]))
    if not missing:
        raise ArenaError(f"{name} is empty. It needs a header, and a row for each sample.")
    if len(fitting := [sheet.title for sheet in missing if not missing[sheet]]) > 1:
        raise ArenaError(
            f"{name} has a table on each of the sheets {first_few(fitting, 20)}. "
            "Name one with `sheet` in the suite."
        )
    return min(missing, key=missing.__getitem__)


def _rows(sheet: Any, place: str) -> Numbered:
    """The rows that are not blank."""
    sheet.reset_dimensions()  # some programs record them wrongly
    seen = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        seen += len(row)
        if number > _SHEET_ROWS:
            raise over_limit(place, "rows in a sheet", _SHEET_ROWS)
        if seen > MAX_CELLS:
            raise over_limit(place, "cells", MAX_CELLS)
        if filled(cells := [_text(cell) for cell in row]):
            yield number, cells


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return _CONTROL_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        text = str(value) if isinstance(value, int) else f"{value:.15g}"  # Excel's precision
        is_padded = text.isdigit() and not cell.number_format.strip("0")  # as 000 shows 7 as 007
        return text.zfill(len(cell.number_format)) if is_padded else text
    return cell_text(value)


def _unmerged(rows: Numbered, xml: bytes) -> Numbered:
    """A cell that is merged over several rows counts for each of them."""
    starts: dict[int, list[tuple[int, int]]] = {}
    for letters, top, bottom in _MERGE.findall(xml):
        column = column_index_from_string(letters.decode()) - 1
        starts.setdefault(int(top), []).append((column, int(bottom)))
    merged: dict[int, tuple[int, str]] = {}
    for number, cells in rows:
        for column, (bottom, text) in merged.items():
            if number <= bottom:
                cells += [""] * (column + 1 - len(cells))
                cells[column] = text
        for column, bottom in starts.get(number, []):
            merged[column] = bottom, cells[column] if column < len(cells) else ""
        yield number, cells


def _table(rows: Numbered, unit: str, request: Request) -> Table:
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        raise ArenaError(f"{unit} 1: the sheet is empty. Name another with `sheet` in the suite.")
    widest = max(len(cells) for _, cells in head)
    padded = [cells + [""] * (widest - len(cells)) for _, cells in head]
    index = 0 if request.header else find_header(padded, request.wanted)
    header, place = list(request.header or padded[index]), f"{unit} {head[index][0]}"
    if request.header:
        # Empty cells that have a format are read too, and must not count.
        widest = max(n for cells in padded for n, cell in enumerate(cells, 1) if cell.strip())
        request.check_width(widest, place)
    first_rows = () if request.header else padded[index:]
    table = Table(request.wanted.columns_of(header, place, first_rows))
    if not request.header or request.is_header(padded[0][:widest]):
        index += 1
    for number, cells in chain(head[index:], rows):
        if filled(cells[widest:]):
            raise ArenaError(
                f"{unit} {number}: there is a value to the right of the table. "
                "Give its column a name, or remove it."
            )
        cells += [""] * (widest - len(cells))
        table.add(dict(zip(table.columns, cells, strict=False)), unit, number)
    drop_unused(table, header)
    return table
