"""The one way in which any agent or judge makes a request."""

import inspect
import time
from collections.abc import Callable
from typing import Any, Protocol

from pytest_arena.agents import spans
from pytest_arena.agents.context import TrialContext
from pytest_arena.agents.threads import AgentTimeout, HeldUp, call_within
from pytest_arena.agents.usage import report_usage_of, reported
from pytest_arena.domains.base import Inputs
from pytest_arena.errors import Crowded
from pytest_arena.records import NO_USAGE, Answer, Usage, total

#: The cost of a request that was given up on. It may well be billed, but nobody says for how much.
TIMED_OUT = -1.0
_SECOND_CHANCES = 3
_ONE_CALL = Usage(calls=1, cost=None)  # the usual usage, shared to save memory


class Meter:
    """Holds one call's requests to the limits and the timeout, and adds up what they spend."""

    def __init__(self, context: TrialContext, endpoint: str, *, erred_before: bool) -> None:
        self.context, self._endpoint = context, endpoint
        #: An earlier start of the run made this call in vain.
        self.erred_before = erred_before
        self.usage = NO_USAGE
        #: OpenTelemetry's spans of the latest request.
        self.spans: spans.Spans = ()

    def request(
        self,
        send: Callable[[], Any],
        *,
        is_retry: bool = False,
        pause_after: Callable[[BaseException], float | None] = lambda error: None,
    ) -> Any:
        """`send` may be async, and says what it spent with `report_usage`.

        `pause_after` tells from an error whether the server has asked for fewer requests.
        """
        for _ in range(_SECOND_CHANCES):
            try:
                return self._attempt(send, is_retry, pause_after)
            except HeldUp:
                continue
        return self._attempt(send, is_retry, pause_after)

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)
        self.context.waited += seconds

    def add(self, usage: Usage) -> None:
        self.usage = self.usage.plus(usage)

    def _attempt(
        self,
        send: Callable[[], Any],
        is_retry: bool,
        pause_after: Callable[[BaseException], float | None],
    ) -> Any:
        context, asked = self.context, time.perf_counter()
        context.limiter.acquire(self._endpoint)
        context.waited += time.perf_counter() - asked
        spent: list[Usage] = []
        token, is_traced = reported.set(spent), spans.listen()
        started: list[Any] = []
        self.spans, recording = started, spans.recorded.set(started)
        calls, pause = int(not is_retry), None
        # A request that fails has no chance to report, so its silence says nothing about prices.
        silent_cost: float | None = 0.0
        try:
            answer = finish(send, context)
            silent_cost = None
            if not spent and isinstance(answer, Answer) and answer.usage != NO_USAGE:
                report_usage_of(answer)
            if not is_traced and spans.listen():
                context.caution(spans.TOO_LATE)
            return answer
        except Crowded:
            calls = 0
            raise
        except BaseException as error:
            pause = pause_after(error)
            if isinstance(error, AgentTimeout):
                silent_cost = TIMED_OUT
            raise
        finally:
            spans.recorded.reset(recording)
            if started and not spent:
                spans.report_usage_in(started)
            reported.reset(token)
            used = total(spent) if spent else _ONE_CALL if silent_cost is None else NO_USAGE
            self.add(used if used.calls == calls else Usage(calls, *used[1:]))
            context.limiter.release(self._endpoint, used.cost if spent else silent_cost, pause)


def finish(function: Callable[[], Any], context: TrialContext) -> Any:
    """Call the user's function, plain or async, and wait for it no longer than the timeout."""
    result = call_within(context.timeout, function)
    if not isinstance(result, str) and inspect.isawaitable(result):
        from pytest_arena.agents.event_loop import await_within

        return await_within(result, context)
    return result


#: One trial's agent.
Ask = Callable[[Inputs, Meter], Answer]


class LoadedAgent(Protocol):
    """An agent of any kind, ready to serve trials."""

    #: True if an answer may depend on the trial's earlier calls, so that those cannot be replayed
    #: ahead of a real one.
    has_memory: bool

    def start(self, context: TrialContext) -> Ask: ...

    def close(self) -> None: ...
