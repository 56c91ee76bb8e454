"""Noticing the files that the user's code reads, since its results depend on them too."""

import io
import os
import sys
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from pytest_arena.core.masking import learn_variable
from pytest_arena.usercode.sources import PACKAGE, is_installed

_WRITES = os.O_WRONLY | os.O_RDWR


class Opened:
    """The files that one run's code has opened."""

    def __init__(self) -> None:
        #: Each file with who read it, in the order in which that was first seen.
        self.read: dict[tuple[str, Path], None] = {}
        self.written: set[Path] = set()


#: What was read while modules were imported, which happens only once in a process.
on_import = Opened()
#: Where to record what the code that is now running opens, and whose code that is.
reader: ContextVar[tuple[Opened, str] | None] = ContextVar("arena_reader", default=None)


class RecordingFiles:
    """What is opened within the block is put down to its owner."""

    def __init__(self, opened: Opened, owner: str) -> None:
        self._reader = opened, owner

    def __enter__(self) -> None:
        _watch_files()
        self._token = reader.set(self._reader)

    def __exit__(self, *error: object) -> None:
        reader.reset(self._token)


def is_env_file(path: Path) -> bool:
    return path.name.startswith(".env") or path.suffix == ".env"


def variables_in(path: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    text = io.StringIO(path.read_text(encoding="utf-8", errors="replace"))
    found = dotenv_values(stream=text, interpolate=False)
    return {name: value for name, value in found.items() if value is not None}


@cache
def _watch_files() -> None:
    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (recording := reader.get()) and _is_users_call(sys._getframe(1)):
            with suppress(OSError, TypeError, ValueError):  # the user's own call will say so
                _record(*recording, Path(os.path.abspath(os.fsdecode(arguments[0]))), arguments[2])  # noqa: PTH100

    sys.addaudithook(on_event)


def _record(opened: Opened, owner: str, path: Path, flags: int) -> None:
    if flags & _WRITES:
        opened.written.add(path)
    elif (owner, path) not in opened.read and path.suffix not in (".py", ".pyc"):
        opened.read[owner, path] = None
        # A .env file's keys may never reach the environment, as when a settings library reads it.
        if is_env_file(path):
            for name, value in variables_in(path).items():
                learn_variable(name, value)


def _is_users_call(frame: FrameType | None) -> bool:
    """Whether the nearest code on the stack that is not a library's is the user's."""
    while frame and is_installed(file := frame.f_code.co_filename):
        if file.startswith(PACKAGE):
            return False
        frame = frame.f_back
    return frame is not None
