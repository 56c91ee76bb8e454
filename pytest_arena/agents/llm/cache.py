"""Replies on disk: one small file each, so that any number of processes can share the folder."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path, write_json

FORMAT_VERSION = 1


class Reply(NamedTuple):
    text: str
    finish_reason: str


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ArenaError(
                f"The cache folder {display_path(folder)} cannot be made: {error.strerror}. Name "
                "another."
            ) from None

    def get(self, key: object) -> Reply | None:
        try:
            entry = json.loads(self._file(key).read_bytes())
            return Reply(str(entry["text"]), str(entry["finish_reason"]))
        except (OSError, ValueError, LookupError, TypeError):
            return None  # absent or damaged: ask again

    def put(self, key: object, reply: Reply) -> None:
        with suppress(OSError):  # the reply is paid for, and must still reach the journal
            write_json(self._file(key), {"format_version": FORMAT_VERSION} | reply._asdict())

    def _file(self, key: object) -> Path:
        digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
        return self.folder / digest[:2] / f"{digest}.json"
