"""Showing progress while calls are under way: a live line, or else a plain one now and then."""

import os
import sys
import threading
from contextlib import suppress
from typing import Any

import pytest

from pytest_arena.core.text import printable
from pytest_arena.schedule.progress import Progress

LIVE_SECONDS, PLAIN_SECONDS = 0.25, 30.0
_ERASE_BELOW = "\x1b[J"
#: Make room under pytest's own line, write there without wrapping, and put the cursor back.
_ON_THE_NEXT_LINE = "\x1bD\x1b[A\x1b7\x1b[B\r\x1b[?7l{}\x1b[K\x1b[?7h\x1b8"


def show_progress(config: pytest.Config, progress: Progress) -> "LiveLine | None":
    reporter: Any = config.pluginmanager.getplugin("terminalreporter")
    if reporter is None or getattr(config.option, "capture", "no") in ("no", "tee-sys"):
        return None  # what the agent prints has the terminal
    is_live = bool(reporter.isatty) and os.environ.get("TERM") != "dumb"
    try:
        line = LiveLine(config.get_terminal_writer(), progress, is_live)
    except (OSError, RuntimeError):  # the last descriptor or thread is better spent on a call
        return None
    config.pluginmanager.register(line, "arena-progress")
    return line


class LiveLine:
    """It has a thread of its own, since pytest's is held up by the item whose turn it is."""

    def __init__(self, writer: Any, progress: Progress, is_live: bool) -> None:
        self._writer, self._progress, self._is_live = writer, progress, is_live
        # While a test runs, pytest's capture takes standard output away.
        self._out = os.fdopen(os.dup(1), "wb", buffering=0)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._show, name="arena-progress", daemon=True)
        self._thread.start()
        if is_live:
            writer.write = self._write_above

    def pytest_enter_pdb(self) -> None:
        self.stop()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
        vars(self._writer).pop("write", None)

    def _write_above(self, text: str, **style: bool) -> None:
        """pytest's next line would otherwise begin on top of ours."""
        type(self._writer).write(self._writer, text.replace("\n", f"{_ERASE_BELOW}\n"), **style)

    def _show(self) -> None:
        with suppress(OSError), self._out:  # a reader that has gone is pytest's to notice
            while not self._stopped.wait(LIVE_SECONDS if self._is_live else PLAIN_SECONDS):
                is_busy = self._progress.done < self._progress.total
                text = f"arena: {printable(self._progress.line())}"
                if self._is_live:
                    self._send(_ON_THE_NEXT_LINE.format(text) if is_busy else _ERASE_BELOW)
                elif is_busy:
                    self._send(f"\n{text}\n")
            if self._is_live:
                self._send(_ERASE_BELOW)

    def _send(self, text: str) -> None:
        self._out.write(text.encode(getattr(sys.__stdout__, "encoding", "ascii"), "replace"))
