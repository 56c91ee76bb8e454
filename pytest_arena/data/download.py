"""Getting a benchmark's table from where it is published, or from the user's own copy."""

import hashlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.text import printable
from pytest_arena.data.formats.headers import ExpectedColumns
from pytest_arena.data.formats.local import read_file
from pytest_arena.data.formats.options import ReadOptions
from pytest_arena.data.tables import Table, read_table

_TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 1 << 16
_FIX = "Try again, or get the file another way and name it with --source."


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where a benchmark's data is published."""

    #: A hub dataset's id, or a URL.
    address: str
    #: Whose data it is, and on what terms.
    notice: str
    #: Which split of a hub dataset.
    split: str | None = None
    #: The file's path in its repository, and git's digest of its content.
    path: str | None = None
    blob: str | None = None


def github_file(repository: str, *, commit: str, path: str, blob: str, notice: str) -> Origin:
    address = f"https://raw.githubusercontent.com/{repository}/{commit}/{path}"
    return Origin(address=address, notice=notice, path=path, blob=blob)


def progress(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def locate(origin: Origin, source: str | None) -> str:
    """What to read. A folder may be a checkout of the repository, or hold the file or an
    earlier curation."""
    if source is None:
        return origin.address
    names = [origin.path, PurePosixPath(origin.path).name] if origin.path else []
    inside = (Path(source, name) for name in [*names, "dataset.csv"])
    return next((str(file) for file in inside if file.is_file()), source)


def fetch_table(
    origin: Origin,
    address: str,
    columns: Sequence[str],
    optional: Sequence[str] = (),
    encoding: str | None = None,
) -> Table:
    """Read a URL, a hub dataset, a dataset folder or a file."""
    table = _fetch_table(origin, address, columns, optional, encoding)
    for note in table.notes:
        progress(note)
    return table


def _fetch_table(
    origin: Origin,
    address: str,
    columns: Sequence[str],
    optional: Sequence[str],
    encoding: str | None,
) -> Table:
    if address.startswith(("https://", "http://")):
        with TemporaryDirectory() as folder:
            file = Path(
                folder, "download" + "".join(PurePosixPath(urlsplit(address).path).suffixes)
            )
            fetch_file(origin, address, file)
            wanted = ExpectedColumns(columns, optional)
            return read_file(file, address, wanted, ReadOptions(encoding=encoding))
    progress(f"Reading {display_path(address)}")
    read = partial(read_table, address, columns=columns, optional=optional, encoding=encoding)
    try:
        return read(split=origin.split)
    except ArenaError as error:
        if f"has no split {origin.split!r}" not in str(error):
            raise
    # A user's copy may have its one split under another name.
    return read()


def fetch_file(origin: Origin, url: str, file: Path) -> None:
    """Download the origin, which must then be the published file, or the user's mirror of it."""
    progress(f"Downloading {url}")
    _download(url, file)
    if url == origin.address and origin.blob not in (None, _git_digest(file)):
        raise ArenaError(f"What came from {url} is not the published file. {_FIX}")


def _download(url: str, file: Path) -> None:
    from http.client import HTTPException
    from urllib.request import urlopen

    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

    console = Console(stderr=True)
    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn()
    try:
        with (
            urlopen(url, timeout=_TIMEOUT_SECONDS) as response,
            file.open("wb") as output,
            Progress(*columns, console=console, disable=not console.is_terminal) as bar,
        ):
            task = bar.add_task("", total=response.length)
            while chunk := response.read(_CHUNK_BYTES):
                bar.advance(task, output.write(chunk))
            missing = response.length  # reading in chunks does not raise on a short body
    except (OSError, HTTPException, ValueError) as error:
        raise ArenaError(f"Could not download {url}: {error}. {_FIX}") from None
    if missing:
        raise ArenaError(f"The download of {url} broke off {missing:,} bytes short. {_FIX}")


def _git_digest(file: Path) -> str:
    header = f"blob {file.stat().st_size}\0".encode()
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, lambda: hashlib.sha1(header, usedforsecurity=False))
    return digest.hexdigest()
