"""Usage that child processes report. Each adds a line to a file that the environment names."""

import json
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pytest_arena.core.records import Usage

_VARIABLE = "PYTEST_ARENA_USAGE_FILE"
#: The files of the runs that are under way in this process and its parent, which may overlap.
_announced = [os.environ[_VARIABLE]] if _VARIABLE in os.environ else []
_lock = threading.Lock()


class Children:
    """The file to which one run's child processes report."""

    def __init__(self) -> None:
        descriptor, path = tempfile.mkstemp(prefix="arena-usage-")
        os.close(descriptor)
        self._path, self._lock, self._bytes_read = Path(path), threading.Lock(), 0

    @contextmanager
    def announced(self) -> Iterator[None]:
        """A process that starts meanwhile knows where to report."""
        with _lock:
            _announced.append(str(self._path))
            os.environ[_VARIABLE] = _announced[-1]
        try:
            yield
        finally:
            with _lock:
                _announced.remove(str(self._path))
                if _announced:
                    os.environ[_VARIABLE] = _announced[-1]
                else:
                    os.environ.pop(_VARIABLE, None)

    def hear(self, listener: Callable[[Usage], None]) -> None:
        """Pass on each new report once, even if several threads call this together."""
        with suppress(OSError):  # it is left for the next time
            if self._path.stat().st_size > self._bytes_read:
                with self._lock, self._path.open("rb") as file:
                    file.seek(self._bytes_read)
                    while (line := file.readline()).endswith(b"\n"):
                        listener(_read(line))
                        self._bytes_read += len(line)

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def _read(line: bytes) -> Usage:
    try:
        return Usage(*json.loads(line))
    except ValueError:  # a child was cut short as it wrote, as by a full disk
        return Usage(cost=None)


def has_parent() -> bool:
    return _VARIABLE in os.environ


def tell_parent(usage: Usage) -> None:
    with suppress(KeyError, FileNotFoundError):  # there is no run, or it has ended
        descriptor = os.open(os.environ[_VARIABLE], os.O_WRONLY | os.O_APPEND)
        with os.fdopen(descriptor, "wb") as file:
            file.write(json.dumps(usage).encode() + b"\n")
