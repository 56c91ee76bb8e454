"""One event loop for all async agents, so that they can share clients and semaphores.

A call that blocks the loop holds up the others. The loop therefore times whatever it runs, and
the time that a call waits for others counts neither towards its timeout nor as its latency.
"""

import asyncio
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from typing import Any

from pytest_arena.usercode.context import TrialContext
from pytest_arena.usercode.debugger import debugger
from pytest_arena.usercode.threads import AgentTimeout, EndingForks, HeldUp, start_thread

# The default for `asyncio.to_thread` is a few more than the cores, which would cap the calls.
_MAX_THREADS = 1024
_BLOCKING_STEP = 0.05  # seconds, from which a step counts as blocking the loop
_WORTH_A_NOTICE = 0.5  # seconds of such steps in all
_BLOCKED = (
    "an async function blocks the event loop, so its calls take turns. Make it a plain `def`, "
    "or put its slow part in asyncio.to_thread"
)

if sys.platform == "win32":
    _BaseLoop = asyncio.ProactorEventLoop
else:
    _BaseLoop = asyncio.SelectorEventLoop


@dataclass
class _Call:
    awaitable: Awaitable[object]
    result: Future[object] = field(default_factory=Future)
    #: Seconds for which the loop ran its steps, those of its subtasks too.
    busy: float = 0.0
    #: A call may be handed to a second loop if the first is stuck. The one to take this runs it.
    claim: threading.Lock = field(default_factory=threading.Lock)

    async def run(self) -> None:
        if self.claim.acquire(blocking=False):
            try:
                with EndingForks():
                    result = await self.awaitable
                self.result.set_result(result)
            except BaseException as error:  # SystemExit would end the loop, and every other call
                self.result.set_exception(error)


_current_call: ContextVar[_Call | None] = ContextVar("arena_async_call", default=None)


class _TimedLoop(_BaseLoop):
    def __init__(self) -> None:
        super().__init__()
        self.set_default_executor(ThreadPoolExecutor(_MAX_THREADS))
        #: Seconds spent in finished steps, and the call and the start of the step under way. It is
        #: one tuple so that other threads never see half of a change.
        self._clock: tuple[float, _Call | None, float | None] = (0.0, None, None)
        self.blocked = 0.0
        #: When a call timed out without giving the loop back. It then gets no further calls.
        self.stuck_since: float | None = None

    def call_soon(  # type: ignore[override]
        self, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.Handle:
        """Every step of every task comes through here."""
        return super().call_soon(self._step, callback, *args, context=context)

    def busy_with_others(self, call: _Call) -> float:
        finished, running, since = self._clock
        under_way = 0.0 if since is None or running is call else time.perf_counter() - since
        return finished + under_way - call.busy

    def is_running_step_of(self, call: _Call) -> bool:
        return self._clock[1] is call

    def _step(self, callback: Callable[..., object], *args: Any) -> None:
        call, finished, started = _current_call.get(), self._clock[0], time.perf_counter()
        self._clock = (finished, call, started)
        try:
            callback(*args)
        finally:
            took = time.perf_counter() - started
            if call:
                call.busy += took
            self._clock, self.stuck_since = (finished + took, None, None), None
            if took > _BLOCKING_STEP:
                self.blocked += took


_lock = threading.Lock()
_loop: _TimedLoop | None = None


def await_within(awaitable: Awaitable[object], context: TrialContext) -> object:
    call = _Call(awaitable)
    token = _current_call.set(call)
    try:
        while not _wait_on(_shared_loop(), call, context):
            pass
    finally:
        _current_call.reset(token)
    return call.result.result()


def _wait_on(loop: _TimedLoop, call: _Call, context: TrialContext) -> bool:
    """False if the loop got stuck before the call began, which can then move to another."""
    started, before = time.perf_counter(), loop.busy_with_others(call)
    task = asyncio.run_coroutine_threadsafe(call.run(), loop)
    timeout = left = context.timeout
    try:
        while not wait([call.result], None if debugger.was_used else left).done:
            now, stuck_since = time.perf_counter(), loop.stuck_since
            assert timeout is not None
            left = timeout - (now - started) + (loop.busy_with_others(call) - before)
            if debugger.was_used:
                continue
            if left <= 0:
                if loop.is_running_step_of(call):
                    loop.stuck_since = now
                task.cancel()
                raise AgentTimeout(timeout)
            if stuck_since is not None and not call.claim.locked():
                return False
            if stuck_since is not None and now - stuck_since > timeout:
                task.cancel()
                raise HeldUp(timeout)
            left = max(left, _BLOCKING_STEP)
        return True
    finally:
        context.waited += max(loop.busy_with_others(call) - before, 0.0)
        if loop.blocked > _WORTH_A_NOTICE and not debugger.was_used:
            loop.blocked = 0.0
            context.notify(_BLOCKED)


def _shared_loop() -> _TimedLoop:
    global _loop
    with _lock:
        if _loop is None or _loop.stuck_since is not None:
            loop = _TimedLoop()
            start_thread(loop.run_forever, "arena-loop")
            _loop = loop
        return _loop
