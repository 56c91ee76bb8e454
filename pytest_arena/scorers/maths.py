"""The `math` scorer, and the processes in which it runs math-verify."""

import atexit
import importlib.util
import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_arena.errors import Unavailable
from pytest_arena.records import Sample, Score
from pytest_arena.scorers.context import Context, Needs, any_of, invalid, quote
from pytest_arena.scorers.replies import without_thinking

TIMEOUT_SECONDS = 5.0

_TAIL = 20_000  # characters: an answer comes last
_INTERVAL = re.compile(r"\[\s*-?[\d.]+\s*,\s*-?[\d.]+\s*\]")
_slots = threading.Semaphore(min(os.cpu_count() or 1, 4))
_idle: list["_Worker"] = []


def math(context: Context) -> Score:
    """For answers that are expressions, sets or intervals, which can be equal in many forms."""
    label = context.sample.label.strip()
    labels = [label] if _INTERVAL.fullmatch(label) else context.labels
    wanted = f"wanted {any_of(labels)}"
    result = _compare(without_thinking(context.text)[-_TAIL:], labels)
    if result is None:
        limit = f"within {TIMEOUT_SECONDS:g} s"
        return invalid(f"could not work out {quote(context.text)} {limit}, {wanted}")
    read, is_equal = result
    if read is None:
        return invalid(f"read no expression in {quote(context.text)}, {wanted}")
    return Score(is_equal, reason=f"read {quote(read)}, {wanted}")


def math_needs() -> Needs:
    instructions = "End your reply with the final answer in LaTeX, within \\boxed{}."
    return Needs(label=True, instructions=instructions, check=_check_installed)


def _check_installed(samples: Sequence[Sample]) -> None:
    if not importlib.util.find_spec("math_verify"):
        raise Unavailable("`math` needs math-verify. Run `pip install 'pytest-arena[math]'`.")
    _compare("", [])  # a broken install shows now


class _Worker:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("math_worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # Ctrl-C must not end it, which would read as an answer that took too long.
            start_new_session=True,
        )
        if (greeting := self._read()) != "ready":
            self.close()
            raise Unavailable(
                f"math-verify did not start ({greeting or 'its process ended'}). "
                "Run `pip install 'pytest-arena[math]'`."
            )

    def ask(self, request: object) -> Any:
        """Its reply, or None if it ended over the request."""
        assert self._process.stdin
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        self._process.stdin.flush()
        return self._read()

    def close(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()

    def _read(self) -> Any:
        assert self._process.stdout
        return json.loads(self._process.stdout.readline() or "null")


def _compare(text: str, labels: list[str]) -> Any:
    with _slots:
        try:
            worker = _idle.pop()
        except IndexError:
            worker = _Worker()
        result = None
        try:
            result = worker.ask([text, labels, TIMEOUT_SECONDS])
        finally:
            if result is None:
                worker.close()
            else:
                _idle.append(worker)
        return result


@atexit.register
def _close_workers() -> None:
    while _idle:
        _idle.pop().close()
