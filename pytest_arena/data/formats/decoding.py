"""Reading a text file in the encoding that is given, or else the one that it was saved in."""

import codecs
import io
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from pytest_arena.data.formats.table import Table
from pytest_arena.errors import ArenaError, BadValue
from pytest_arena.files import encoding_of
from pytest_arena.text import one_line

_EVIDENCE = 256_000_000  # bytes


def open_bytes(path: Path) -> BinaryIO:
    """The file's bytes, unpacked if it is gzipped."""
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    if packed:
        import gzip

        return cast(BinaryIO, gzip.open(path))
    return path.open("rb", buffering=1 << 20)


def read_decoded(
    path: Path, name: str, given: str | None, read: Callable[[TextIO], Table]
) -> Table:
    """Call `read` with the open file, and once more if that turns out not to be UTF-8."""
    # UTF-16 without its mark is valid UTF-8, but for its NULs.
    if given or b"\0" not in _start(path, 4):
        with suppress(UnicodeError):
            return _read_as(path, given or "utf-8", read)
    raw = _start(path, _EVIDENCE)
    encoding = given or encoding_of(raw)
    notes = []
    if not given and not encoding.startswith("utf-8"):
        notes.append(f"{guess_note(name, raw, encoding)}, or in a suite set the key `encoding`.")
    try:
        return _read_as(path, encoding, read).noting(notes)
    except UnicodeError:
        tried = given or encoding.upper().removesuffix("-SIG").replace("CP", "UTF-8 or cp")
        problem = (
            f"{name}{_bad_line(raw, encoding)}: this is not valid {tried}. The file is cut off, "
            "damaged, or wholly or partly in another encoding. Save it as UTF-8 (in Excel: "
            '"CSV UTF-8"), or in a suite set the key `encoding`.'
        )
        raise (BadValue(problem, "encoding") if given else ArenaError(problem)) from None
    except ArenaError as error:  # a wrong guess may be why a column is missing
        error.args = (" ".join([str(error), *notes]),)
        raise


def guess_note(name: str, raw: bytes, encoding: str) -> str:
    word = _telling_word(raw.decode(encoding, "replace"))
    return (
        f"{name} is not UTF-8, and was read as {encoding}, which gives {word!r}. "
        "If that is wrong, save it as UTF-8"
    )


def _start(path: Path, size: int) -> bytes:
    with open_bytes(path) as file:
        return file.read(size)


def _read_as(path: Path, encoding: str, read: Callable[[TextIO], Table]) -> Table:
    if codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"
    with io.TextIOWrapper(open_bytes(path), encoding, newline="") as file:
        return read(file)


def _bad_line(raw: bytes, encoding: str) -> str:
    try:
        raw.decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(encoding, "replace")
        return ", line " + str(before.count("\n") + 1)
    return ""


def _telling_word(text: str) -> str:
    """One with a letter that is not ASCII if there is any, since encodings differ most in those."""
    found = re.search(r"[^\W\0-\x7f]", text) or re.search(r"[^\s\0-\x7f]", text)
    at = found.start() if found else 0
    before, after = text[max(at - 15, 0) : at], text[at : at + 25]
    gap = r'[ \t\r\n,;|"]+'
    return one_line(re.split(gap, before)[-1] + re.split(gap, after.lstrip('"\r\n'))[0])
