"""Running the user's code so that it cannot hold up the run, or carry it into a child process."""

import contextvars
import os
import queue
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from pytest_arena.core.errors import OutOfResources
from pytest_arena.usercode.debugger import debugger
from pytest_arena.usercode.process import this_process

T = TypeVar("T")
#: Makes a call within a timeout.
CallWithin = Callable[[float | None, Callable[[], Any]], Any]


class AgentTimeout(Exception):
    def __init__(self, seconds: float) -> None:
        self.lateness = f"gave no answer within the timeout of {seconds:g} s"
        super().__init__(f"the agent {self.lateness}")


class HeldUp(AgentTimeout):
    """An async call cannot go on, because another one never gave their event loop back."""


def start_thread(function: Callable[[], object], name: str) -> None:
    try:
        threading.Thread(target=function, name=name, daemon=True).start()
    except (RuntimeError, MemoryError):
        raise OutOfResources(
            "the system gives no more threads (see ulimit -u and ulimit -v)"
        ) from None


def settle(future: Future[T], function: Callable[[], T]) -> None:
    """Give the future whatever the function returns or raises."""
    try:
        future.set_result(function())
    except BaseException as error:
        future.set_exception(error)


def meanwhile(function: Callable[[], T]) -> Future[T]:
    """For work that lets go of the GIL. It is done at once if there is no thread to be had."""
    future: Future[T] = Future()
    try:
        start_thread(partial(settle, future, function), "arena-meanwhile")
    except OutOfResources:
        settle(future, function)
    return future


def call_within(seconds: float | None, function: Callable[[], T]) -> T:
    """Python cannot stop a thread, so one that hangs is left behind as a daemon."""
    if seconds is None:
        return ending_forks(function)
    future: Future[T] = Future()
    call = partial(contextvars.copy_context().run, ending_forks, function)
    start_thread(partial(settle, future, call), "arena-timed-call")
    return _result_within(seconds, future)


class OneThread:
    """Makes one trial's timed calls, since a world may be bound to a thread, as SQLite's is."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], None] | None] | None = None
        #: Held during a call. One that hangs keeps it, so later calls get threads of their own.
        self._busy = threading.Lock()

    def call_within(self, seconds: float | None, function: Callable[[], T]) -> T:
        if seconds is None or not self._busy.acquire(blocking=False):
            return call_within(seconds, function)
        future: Future[T] = Future()
        variables = contextvars.copy_context()

        def call() -> T:
            # The thread keeps one context, so a variable that a setup sets holds for the agent.
            for variable, value in variables.items():
                variable.set(value)
            try:
                return ending_forks(function)
            finally:
                self._busy.release()

        if self._calls is None:
            calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
            start_thread(partial(_make_calls, calls.get), "arena-timed-call")
            self._calls = calls
        self._calls.put(partial(settle, future, call))
        return _result_within(seconds, future)

    def close(self) -> None:
        if self._calls:
            self._calls.put(None)


def _make_calls(next_call: Callable[[], Callable[[], None] | None]) -> None:
    while call := next_call():
        call()


def _result_within(seconds: float, future: Future[T]) -> T:
    if not wait([future], seconds).done and not debugger.was_used:
        raise AgentTimeout(seconds)
    return future.result()


def ending_forks(function: Callable[[], T]) -> T:
    with EndingForks():
        return function()


class EndingForks:
    """A process forked within the block exits on leaving it, or it would go on with the run."""

    def __enter__(self) -> None:
        self._parent = this_process()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if this_process() != self._parent:
            code = error.code if isinstance(error, SystemExit) else error
            if not isinstance(code, int):
                code = 0 if code is None else 1
            with suppress(Exception):
                sys.stdout.flush()
            os._exit(code)


def release_hung_threads() -> None:
    """Let the interpreter exit although a call hangs in a thread pool of the agent's own.

    Such threads are daemons, like those that start them, but `concurrent.futures` joins them at
    exit regardless, and has no public way to ask otherwise.
    """
    joined_at_exit = getattr(sys.modules.get("concurrent.futures.thread"), "_threads_queues", {})
    for thread in list(joined_at_exit):
        if thread.daemon:
            joined_at_exit.pop(thread, None)
