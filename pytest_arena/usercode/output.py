"""Giving each trial what its own calls print, log and warn of.

Calls run beside pytest's items, and pytest's capture replaces `sys.stdout` several times for each
item. So `sys` itself is made to put a router in front of whatever stream it is given.
"""

import logging
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, TextIO

from pytest_arena.core.masking import mask
from pytest_arena.usercode.context import current
from pytest_arena.usercode.debugger import debugger

_NAMES = ("stdout", "stderr")
#: For each run that has output routed: whether the terminal gets it too.
_runs: list[bool] = []
#: In Python 3.11, `print` holds no reference to `sys.stdout`. A router that was freed on
#: being replaced would crash any thread that is in the middle of a print. A call that timed
#: out may be so at any later time, so they are kept for good.
_routers: dict[tuple[str, int], "_Router"] = {}


class _Router:
    def __init__(self, name: str, stream: TextIO) -> None:
        self._name, self.stream = name, stream

    def write(self, text: str) -> int:
        context = current.get()
        if context is None or not isinstance(text, str) or debugger.has(context):
            return self.stream.write(text)
        if redirected := context.streams.get(self._name):
            return redirected.write(text)
        context.printed.add(text)
        if any(_runs):
            try:
                self.stream.write(mask(text))
            except UnicodeEncodeError:  # showing a print must not cost the answer
                self.stream.write(mask(text).encode("ascii", "backslashreplace").decode())
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def _routed(name: str) -> property:
    """A trial that replaces a stream, as `redirect_stdout` does, affects only itself."""

    def get(module: ModuleType) -> object:
        context = current.get()
        if context and not debugger.has(context) and (own := context.streams.get(name)):
            return own
        return vars(module)[name]

    def put(module: ModuleType, stream: Any) -> None:
        is_plain = stream is not None and not isinstance(stream, _Router)
        if (context := current.get()) and not debugger.has(context):
            context.streams[name] = stream if is_plain else None
        elif is_plain:
            vars(module)[name] = _routers.setdefault((name, id(stream)), _Router(name, stream))
        else:
            vars(module)[name] = stream

    return property(get, put)


class _RoutingSys(ModuleType):
    stdout, stderr = map(_routed, _NAMES)


class _RoutedLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if (context := current.get()) is not None:
            context.printed.add(f"{record.levelname} {record.name}: {self.format(record)}\n")
        elif len(logging.root.handlers) == 1 and record.levelno >= logging.WARNING:
            # With this handler there, logging no longer shows warnings by itself.
            print(self.format(record), file=sys.stderr)


_log = _RoutedLog()
#: Python shows every warning through this, and pytest's capture of warnings leaves it in place.
_show_warning = vars(warnings)["_showwarnmsg"]


def _keep_warning(warning: warnings.WarningMessage) -> None:
    context = current.get()
    printed = context.printed.size if context else 0
    _show_warning(warning)
    if context and context.printed.size == printed:  # pytest caught it, for some other item
        context.printed.add(f"{warning.category.__name__}: {warning.message}\n")


@contextmanager
def routed_output(*, live: bool) -> Iterator[None]:
    """With `live`, as for `pytest -s`, prints are shown at once as well as kept."""
    if not _runs:
        sys.__class__ = _RoutingSys
        sys.stdout, sys.stderr = vars(sys)["stdout"], vars(sys)["stderr"]
        logging.root.addHandler(_log)
        # By default a warning is shown once, and so only the first trial would have it.
        vars(warnings).update(_showwarnmsg=_keep_warning, defaultaction="always")
    _runs.append(live)
    try:
        yield
    finally:
        _runs.remove(live)
        if not _runs:
            logging.root.removeHandler(_log)
            vars(warnings).update(_showwarnmsg=_show_warning, defaultaction="default")
            sys.__class__ = ModuleType
            for name in _NAMES:
                if isinstance(router := getattr(sys, name), _Router):
                    setattr(sys, name, router.stream)
