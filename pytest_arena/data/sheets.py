"""Sending a table to a person's spreadsheet, and knowing its cells when they come back."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.text import clip, composed
from pytest_arena.data.csv_writer import write_csv
from pytest_arena.data.formats.table import Table

SUFFIXES = (".csv", ".xlsx")
#: Excel holds 32,767 characters in a cell, and counts an emoji as two.
_MAX_CHARACTERS = 32_000
#: No spreadsheet cuts a cell shorter than this, so a shorter start of its text is an edit.
_LEAST_CUT = 255
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NUMBER_OR_DATE = re.compile(rf"(?=.*\d)(?:[\W\det]|[ap]m|(?:{_MONTH})[a-z]*+){{1,60}}", re.I)
#: What spreadsheets add, drop or replace: white space, control characters and quotes.
_LOOSE = re.compile(r"""[\s\x00-\x1f'"\u2018-\u201e\ufffd-\uffff]""")
# Such as #DIV/0!, #NAME? and #N/A. A CSV file has them in the spreadsheet's language: #WERT!, #NV.
_ERROR_VALUE = re.compile(r"#[¡¿]?[^\W\d][\w/.]{1,15}[!?]|#[^\W\d]/[^\W\d]|#NV|#GETTING_DATA")
_LIBREOFFICE_ERROR = re.compile(r"Err:5\d\d")
#: A longer number may come back rounded, as 1.23457E+18.
_WHOLE_DIGITS = 11


def write_sheet(path: Path, columns: Sequence[str], rows: Sequence[Mapping[str, str]]) -> int:
    """Write CSV or xlsx, in which no cell is a formula. Returns how many cells had to be cut."""
    fitted = [{name: _fitted(row[name]) for name in columns} for row in rows]
    if path.suffix.lower() == ".xlsx":
        _write_workbook(path, [columns, *(list(row.values()) for row in fitted)])
    else:
        # Without the mark, Excel misreads all but ASCII. A plain tool is better off without it.
        is_ascii = all(text.isascii() for row in fitted for text in (*row, *row.values()))
        write_csv(path, columns, fitted, mark=not is_ascii)
    return sum(
        new[name] != old[name] for old, new in zip(rows, fitted, strict=True) for name in new
    )


def is_same(cell: str, text: str) -> bool:
    """Whether `cell` is `text`, but for spaces, quotes, a number's spelling or a cut-off end."""
    if (old := number_in(text)) is not None and (new := number_in(cell)) is not None:
        return old == new
    shown = _plain(cell)
    return any(
        whole == shown or (len(cell) >= _LEAST_CUT and whole.startswith(shown))
        for whole in (_plain(text), _plain(_fitted(text)))
    )


def may_be(cell: str, text: str) -> bool:
    """Whether a spreadsheet could have made `cell` of `text`, even beyond recognition."""
    if is_same(cell, text) or not text.isascii():  # an old encoding drops or replaces letters
        return True
    if (old := number_in(text)) is not None and (new := number_in(cell)) is not None:
        return len(text) > _WHOLE_DIGITS and math.isclose(old, new, rel_tol=0.01)
    if _NUMBER_OR_DATE.fullmatch(text.strip()):
        return bool(re.search(r"\d", cell))
    if text.strip().lower() in ("true", "false"):
        return cell.isupper()  # in the spreadsheet's own language
    return text.startswith(("-", "+")) and is_error_value(cell)  # as #NAME? for -x


def is_error_value(cell: str) -> bool:
    """Whether a cell is what a spreadsheet shows in place of a formula that fails."""
    cell = cell.strip()
    if cell.startswith("#"):
        return cell.isupper() and bool(_ERROR_VALUE.fullmatch(cell))
    return bool(_LIBREOFFICE_ERROR.fullmatch(cell))


def refuse_error_values(table: Table, columns: Iterable[str]) -> None:
    for column in (name for name in columns if name in table.columns):
        for index, row in enumerate(table.rows):
            if is_error_value(row[column]):
                raise ArenaError(
                    f"{table.place(index)}: {column!r} holds {row[column].strip()}, which is a "
                    "spreadsheet's error value. Mend the formula, or remove the row."
                )


def number_in(cell: str) -> float | None:
    """A cell's finite number, also where a spreadsheet has rounded it to 1,23457E+18."""
    try:
        number = float(cell.replace(",", ".") if re.search(r"\de\+\d", cell, re.I) else cell)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _plain(text: str) -> str:
    return _LOOSE.sub("", composed(text)).casefold()


def _fitted(text: str) -> str:
    counts_double = max(text, default="") > "\uffff"
    return clip(text, _MAX_CHARACTERS // 2 if counts_double else _MAX_CHARACTERS)


def _write_workbook(path: Path, rows: Sequence[Sequence[str]]) -> None:
    import openpyxl
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    sheet.freeze_panes = "A2"
    for column, texts in enumerate(zip(*rows, strict=True), 1):
        width = min(max(*map(len, texts), 8) + 2, 60)
        sheet.column_dimensions[get_column_letter(column)].width = width
        for row, text in enumerate(texts, 1):
            cell = sheet.cell(row, column)
            cell.alignment = Alignment(wrap_text=True, vertical="top")
            cell.font = Font(bold=row == 1)
            if text:
                cell.value = _NOT_IN_XML.sub("\ufffd", text)
                cell.data_type, cell.number_format = "s", "@"  # or `=1+1` would be a formula
    path.parent.mkdir(parents=True, exist_ok=True)
    book.save(path)
