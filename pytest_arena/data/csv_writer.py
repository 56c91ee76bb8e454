"""Writing CSV that is safe to open in a spreadsheet, and that `read_table` reads back exactly."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from pathlib import Path

from pytest_arena.core.files import replacing
from pytest_arena.data.formulas import neutralise

_PLAIN_NAME = re.compile(r"\w[\w .()-]*")


def write_csv(
    path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, str]], *, mark: bool = False
) -> None:
    """Replace `path` with a UTF-8 file of these rows. A missing key is an empty cell.

    With `mark`, it starts with a byte order mark.
    """
    names = map(neutralise, columns)
    header = b",".join(
        _plain(name) if _PLAIN_NAME.fullmatch(name) else _quoted(name) for name in names
    )
    with replacing(path) as text:
        file = text.buffer  # bytes are much quicker to quote than text that is not ASCII
        file.write(BOM_UTF8 + header + b"\n" if mark else header + b"\n")
        for row in rows:
            # csv.writer looks at one character at a time, which is five times slower on long cells.
            cells = list(map(row.get, columns, repeat("")))
            line = b",".join(map(_field, cells))
            # Unquoted, a row that is blank or repeats the header would be skipped on reading, and
            # a lone column might be split at a semicolon.
            if len(cells) == 1 or line == header:
                line = b",".join(_quoted(neutralise(cell)) for cell in cells)
            elif cells and not any(map(str.strip, cells)):
                line = b",".join([_quoted(neutralise(cells[0])), *map(_field, cells[1:])])
            file.writelines((line, b"\n"))


def _field(cell: str) -> bytes:
    if not cell[:1].isalnum():
        cell = neutralise(cell)
    needs_quotes = "," in cell or '"' in cell or "\n" in cell or "\r" in cell
    return _quoted(cell) if needs_quotes else _plain(cell)


def _plain(cell: str) -> bytes:
    return cell.encode("utf-8", "backslashreplace")


def _quoted(cell: str) -> bytes:
    return b'"%b"' % _plain(cell).replace(b'"', b'""')
