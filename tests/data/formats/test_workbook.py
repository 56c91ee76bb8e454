import datetime
import io
import re
import zipfile

import openpyxl
import pytest

from pytest_arena.core.errors import ArenaError
from pytest_arena.data.formats import workbook

TABLE = [["ID ", "Text"], [1, "a"], [2, "b"]]
ROWS = [{"id": "1", "text": "a"}, {"id": "2", "text": "b"}]


@pytest.fixture
def read_book(read):
    def save_and_read(sheets, edit=lambda book: None, **options):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        edit(book)
        book.save(saved := io.BytesIO())
        return read(saved.getvalue(), "t.xlsx", columns=["id", "text"], **options)

    return save_and_read


def test_a_table_below_a_title_and_beside_an_empty_column_on_a_later_sheet(read_book):
    rows = [["Tickets"], [], *([None, *row] for row in TABLE), [None, " "]]
    table = read_book({"Notes": [["Read me"]], "May": rows})
    assert (table.rows, table.place(1)) == (ROWS, "t.xlsx, sheet May, row 5")


def test_cells_read_as_a_spreadsheet_shows_them(read_book):
    day = datetime.datetime(2024, 2, 1)
    values = [7, 7.0, 0.1 + 0.2, True, "007", "NA", None, day, day.replace(hour=9), "a_x000D_\nb"]

    def pad(book):
        book["S"]["B2"].number_format = "000"

    table = read_book({"S": [TABLE[0], *enumerate(values)]}, pad)
    assert [row["text"] for row in table.rows] == [
        *("007", "7", "0.3", "TRUE", "007", "NA", ""),
        *("2024-02-01", "2024-02-01 09:00:00", "a\r\nb"),
    ]


def test_a_cell_merged_over_rows_counts_for_each(read_book):
    table = read_book({"S": [*TABLE, [3]]}, lambda book: book["S"].merge_cells("B2:B3"))
    assert [row["text"] for row in table.rows] == ["a", "a", ""]


def test_two_sheets_with_the_columns_need_a_choice(read_book):
    sheets = {"May": TABLE[:2], "June": TABLE}
    with pytest.raises(ArenaError, match="each of the sheets May, June"):
        read_book(sheets)
    with pytest.raises(ArenaError, match=r"no sheet 'July'\. Choose from May, June"):
        read_book(sheets, sheet="July")
    assert read_book(sheets, sheet="june").rows == ROWS
    assert (
        read_book(sheets, lambda book: setattr(book["May"], "sheet_state", "hidden")).rows == ROWS
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "is empty"),
        ([["id", "txt"], [1, 2]], "sheet S, row 1: there is no column 'text'"),
        ([*TABLE, [3, "=1+1"]], "cell B4 is a formula with no stored result"),
        ([*TABLE, *[[3, "c"]] * 100, [4, "d", "e"]], "row 104: there is a value to the right"),
    ],
)
def test_faults(read_book, rows, message):
    with pytest.raises(ArenaError, match=message):
        read_book({"S": rows})


def test_a_formula_gives_its_stored_result_unless_that_is_a_placeholder(read, read_book):
    read_book({"S": TABLE[:2]})

    def with_result(result, computed):
        formula = f'<c r="A2"><f>1-1</f><v>{result}</v></c>'
        with zipfile.ZipFile("t.xlsx") as old, zipfile.ZipFile(saved := io.BytesIO(), "w") as new:
            for part in old.namelist():
                xml = re.sub('<c r="A2".*?</c>', formula, old.read(part).decode())
                new.writestr(part, xml.replace('fullCalcOnLoad="1"', "") if computed else xml)
        return read(saved.getvalue(), "new.xlsx", columns=["id"]).rows[0]["id"]

    assert (with_result(0, computed=True), with_result(5, computed=False)) == ("0", "5")
    with pytest.raises(ArenaError, match="cell A2 is a formula with no stored result"):
        with_result(0, computed=False)


def test_a_workbook_that_unpacks_past_the_limit(read_book, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 1000)
    with pytest.raises(ArenaError, match="1,000 bytes in an unpacked workbook"):
        read_book({"S": TABLE})


def test_other_and_damaged_archives(read):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("content.xml", "<table/>")
    with pytest.raises(ArenaError, match="zip archive, but no xlsx"):
        read(packed.getvalue(), "t.ods")
    with pytest.raises(ArenaError, match="cut off or damaged"):
        read(packed.getvalue()[:40], "t.xlsx")
