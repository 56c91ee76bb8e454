"""Calling a function under a time limit.

Nothing can interrupt a thread whose pattern backtracks, or that works out 9^9^9^9, and it keeps
every other thread from running. So such work is done in a process, which ends itself at the limit.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

_MAX_PROCESSES = 4
_SCRIPT = """\
import sys
sys.path.append(sys.argv[1])
from pytest_arena.scorers.limited.serving import serve
serve(sys.argv[2])"""


class TooSlow(Exception):
    """The work outran its time or its memory."""


class ProcessPool:
    """Processes that run one module of `limited`. They start on first use; threads share them."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._slots = threading.Semaphore(min(os.cpu_count() or 1, _MAX_PROCESSES))
        self._idle: list[_Process] = []
        atexit.register(self._close)

    def call(self, function: str, *arguments: object, seconds: float) -> Any:
        """What the function returns or raises. ImportError if its module does not load."""
        request = pickle.dumps((function, arguments, seconds))
        with self._slots:
            process = self._take()
            try:
                result, error = process.ask(request)
            except BaseException as failure:
                process.close()
                if isinstance(failure, EOFError):
                    raise TooSlow(f"within {seconds:g} s") from None
                raise
            self._idle.append(process)
        if isinstance(error, MemoryError):
            raise TooSlow("within the limit on memory")
        if error:
            raise error
        return result

    def _take(self) -> "_Process":
        try:
            return self._idle.pop()
        except IndexError:
            return _Process(self._module)

    def _close(self) -> None:
        while self._idle:
            self._idle.pop().close()


class _Process:
    def __init__(self, module: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _SCRIPT, Path(__file__).parents[2], module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # Ctrl-C must not end it, which would read as work that took too long.
            start_new_session=True,
        )
        try:
            _, error = self.ask(b"")  # its first reply comes unasked, once the module has loaded
        except EOFError:
            error = ImportError(f"the process for {module} ended as it started")
        if error:
            self.close()
            raise error

    def ask(self, request: bytes) -> Any:
        """Raises EOFError if the process ends over the request."""
        assert self._process.stdin
        assert self._process.stdout
        self._process.stdin.write(request)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

    def close(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()
