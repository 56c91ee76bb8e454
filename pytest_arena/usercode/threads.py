"""Running the user's code so that it cannot hold up the run, or carry it into a child process."""

import contextvars
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TypeVar

from pytest_arena.core.errors import OutOfResources
from pytest_arena.usercode.debugger import debugger
from pytest_arena.usercode.process import this_process

T = TypeVar("T")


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


def call_within(seconds: float | None, function: Callable[[], T]) -> T:
    """Python cannot stop a thread, so one that hangs is left behind as a daemon."""
    if seconds is None:
        return ending_forks(function)
    future: Future[T] = Future()
    context = contextvars.copy_context()

    def call() -> None:
        try:
            future.set_result(context.run(ending_forks, function))
        except BaseException as error:
            future.set_exception(error)

    start_thread(call, "arena-timed-call")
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
