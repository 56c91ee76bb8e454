"""Writing files so that a crash never leaves half of one."""

import hashlib
import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

import pydantic_core

from pytest_arena.masking import mask

_LONGEST_TEXT = 64 * 2**20


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Open a UTF-8 file that takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.tmp")
    try:
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield file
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
        return pydantic_core.to_json(value, inf_nan_mode="null")
    except (pydantic_core.PydanticSerializationError, ValueError):  # half a surrogate pair
        return json.dumps(value, separators=(",", ":")).encode()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def json_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def display_path(path: Path | str) -> str:
    """A path as the user would type it: relative, if it lies in the current folder."""
    with suppress(ValueError, OSError):
        return Path(path).relative_to(Path.cwd()).as_posix()
    return str(path)


def relative(path: Path | str, folder: Path) -> str:
    """The way from `folder` to `path`, which holds wherever the two are moved together."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # on another drive
        return str(path)


def read_text(path: Path, errors: str = "replace") -> str:
    """Read a small file as editors save it."""
    raw = path.read_bytes()
    return raw.decode(encoding_of(raw), errors)


def encoding_of(raw: bytes) -> str:
    """UTF-8, UTF-16, UTF-32 or Windows-1252. Offered more, chardet misreads short Western text."""
    if b"\0" not in raw[:4]:  # UTF-16 without its mark is valid UTF-8, but for its NULs
        with suppress(UnicodeDecodeError):
            raw.decode()
            return "utf-8-sig"
    import chardet

    unicode = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
    offered = [*unicode, "utf-32-le", "utf-32-be", "cp1252"]
    found = chardet.detect(raw, max_bytes=len(raw), include_encodings=offered, compat_names=False)
    return found["encoding"] or "cp1252"


def cache_folder(name: str) -> Path:
    """Where builds that outlast a run are kept."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(home, "pytest-arena", name).absolute()
