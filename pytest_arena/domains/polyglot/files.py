"""Writing an exercise's files, and reading those that an agent or its code could have changed."""

import os
from collections.abc import Mapping
from pathlib import Path

#: Contents by relative path.
Files = Mapping[str, bytes]


def write_files(folder: Path, files: Files) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def read_untrusted(folder: Path, name: str, limit: int) -> bytes | None:
    """A file in a resolved folder, or None if it is gone. Raises ValueError for a link, which
    could lead to an answer or a secret, and for what would block or swamp the reader."""
    path = folder / name
    try:
        if os.path.realpath(path) != str(path) or path.is_symlink():
            raise ValueError(f"{name} is a link, or lies behind one")
        if not path.exists():
            return None
        if not path.is_file():
            raise ValueError(f"{name} is not a plain file")
        if path.stat().st_size > limit:
            raise ValueError(f"{name} is larger than {limit >> 20} MB")
        return path.read_bytes()
    except OSError as error:
        raise ValueError(f"{name} cannot be read: {error.strerror}") from None
