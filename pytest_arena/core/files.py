"""Reading files as text, and writing them so that a crash never leaves half of one."""

import codecs
import hashlib
import io
import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import msgspec

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.masking import mask
from pytest_arena.core.text import as_json

PREDICTIONS = "predictions.csv"
_LONGEST_TEXT = 64 * 2**20
_BUFFER = 2**18
_ENCODER = msgspec.json.Encoder(enc_hook=as_json)


class NotText(ArenaError, UnicodeError):
    """A file's bytes do not fit the encoding in which it is read."""


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Open a UTF-8 file that takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.tmp")
    try:
        with draft.open("w", _BUFFER, "utf-8", errors="backslashreplace", newline="") as file:
            yield file
        with suppress(OSError):  # a private file stays private
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)


def write_json(path: Path, value: object) -> None:
    """Write strict JSON: NaN is an error."""
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def mask_files(paths: Iterable[Path]) -> None:
    """Rewrite these files, and those in these folders, where their text holds a secret."""
    for file in (file for path in paths for file in (path, *path.rglob("*"))):
        with suppress(OSError, UnicodeError):  # it is gone, or is no text
            if file.is_file() and not file.is_symlink() and file.stat().st_size <= _LONGEST_TEXT:
                text = file.read_bytes().decode()
                if (masked := mask(text)) != text:
                    write_text(file, masked)


def json_bytes(value: object) -> bytes:
    """Compact JSON. All of a run's text takes this way, which is faster than `json`."""
    try:
        return _ENCODER.encode(value)
    except UnicodeError:  # the text has a lone surrogate
        return json.dumps(value, separators=(",", ":")).encode()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def json_digest(value: object, **options: Any) -> str:
    """The options are those of `json.dumps`."""
    return hashlib.sha256(json.dumps(value, **options).encode()).hexdigest()


def display_path(path: Path | str) -> str:
    """A path as the user would type it: relative, if it lies in the current folder."""
    with suppress(ValueError, OSError):
        return Path(path).relative_to(Path.cwd()).as_posix()
    return str(path)


def shell_path(path: Path | str) -> str:
    """The same, as one word of a command that the user may paste."""
    import shlex

    return shlex.quote(display_path(path))


def relative(path: Path | str, folder: Path) -> str:
    """The way from `folder` to `path`, which holds wherever the two are moved together."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # on another drive
        return str(path)


def read_text(path: Path) -> str:
    """All of a small file, without its byte-order mark."""
    with decoding(path.open("rb"), display_path(path)) as file:
        return file.read().removeprefix("\ufeff")


@contextmanager
def decoding(
    binary: BinaryIO,
    name: str,
    encoding: str | None = None,
    *,
    errors: str = "strict",
    newline: str | None = "",
) -> Iterator[TextIO]:
    """Open bytes as text: in the encoding of their byte-order mark, or else `encoding` or UTF-8.

    The mark stays in the text. Bytes that do not fit raise `NotText`, with `name` and the line.
    """
    import webencodings

    with binary:
        codec = codecs.lookup(encoding or "utf-8")
        if not codec.name.startswith("utf-32"):  # whose mark would be taken for UTF-16's
            unmarked = webencodings.Encoding(codec.name, codec)
            codec = webencodings.decode(binary.read(3), unmarked)[1].codec_info
            binary.seek(0)
        file = io.TextIOWrapper(binary, codec.name, errors, newline)
        file._CHUNK_SIZE = _BUFFER  # type: ignore[attr-defined]  # or long lines come in pieces
        try:
            # UTF-16 without a mark, and many a binary file, are valid UTF-8 but for their NULs.
            if not encoding and "\0" in file.readline(1000):
                raise UnicodeError
            file.seek(0)
            yield file
        except UnicodeError as error:
            line = _line_of(error, binary, codec.name)
            raise NotText(
                f"{name}, line {line}: this is not valid {codec.name.upper()}. "
                "Save the file as UTF-8 text."
            ) from None


def _line_of(error: UnicodeError, binary: BinaryIO, encoding: str) -> int:
    if not isinstance(error, UnicodeDecodeError):
        return 1
    # The error holds only the bytes that were read last.
    offset = binary.tell() - len(error.object) + error.start
    binary.seek(0)
    before = binary.read(offset).decode(encoding, "replace")
    return (before.count("\n") or before.count("\r")) + 1


def cache_folder(name: str) -> Path:
    """Where builds that outlast a run are kept."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(home, "pytest-arena", name).absolute()
