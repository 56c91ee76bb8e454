"""Opening a table's file, as bytes or as text."""

import codecs
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from pytest_arena.core.errors import BadValue
from pytest_arena.core.files import NotText, decoding
from pytest_arena.data.formats.table import Table

_GZIP_MARK = b"\x1f\x8b"
_FIX = (
    'In Excel, that is "CSV UTF-8" under Save As. Or name its encoding, such as cp1252 (Western) '
    "or cp1251 (Cyrillic): a suite has the key `encoding` for its dataset, and arena audit, "
    "calibrate, curate and rank have --encoding."
)


def open_bytes(path: Path) -> BinaryIO:
    """The file's bytes, unpacked if it is gzipped."""
    with path.open("rb") as file:
        packed = file.read(2) == _GZIP_MARK
    if packed:
        import gzip

        return cast(BinaryIO, gzip.open(path))
    return path.open("rb", buffering=1 << 20)


def read_decoded(
    path: Path, name: str, encoding: str | None, read: Callable[[TextIO], Table]
) -> Table:
    """Call `read` with the file's text."""
    try:
        with decoding(open_bytes(path), name, encoding) as file:
            table = read(file)
    except NotText as error:
        raise BadValue(f"{error} {_FIX}", "encoding") from None
    if encoding and not _is_same_family(encoding, file.encoding):
        table.notices.append(
            f"`encoding` has no effect on {name}, which is marked as {file.encoding.upper()}."
        )
    return table


def _is_same_family(given: str, used: str) -> bool:
    """UTF-16 covers UTF-16-LE, and UTF-8-SIG is UTF-8."""
    return codecs.lookup(given).name.split("-")[:2] == used.split("-")[:2]
