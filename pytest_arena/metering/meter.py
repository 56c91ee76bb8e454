"""The one way in which any agent or judge makes a request, and what every kind of agent is."""

import inspect
import time
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from pytest_arena.core.errors import OutOfResources
from pytest_arena.core.frameworks import reader_of
from pytest_arena.core.protocols import Inputs
from pytest_arena.core.records import NO_USAGE, Answer, Usage, total
from pytest_arena.metering import spans
from pytest_arena.metering.tally import Spans, Tally, active
from pytest_arena.metering.usage import report_usage_of
from pytest_arena.usercode.context import Charge, TrialContext
from pytest_arena.usercode.threads import AgentTimeout, HeldUp, call_within

#: How often an async call is made again after another one has blocked their event loop for good.
_SECOND_CHANCES = 3
#: The usual usages, which are shared to save time and memory.
_CALL, _UNPRICED_CALL = Usage(calls=1), Usage(calls=1, cost=None)
_UNCLAIMED = (
    "a child process, or a thread that outlives its call, reported usage. It counts for the run, "
    "but the cost of each answer is not known. Hand the response back, and report it in the call"
)


class Fault(NamedTuple):
    """What a server's error says about the request."""

    #: It was refused, so it cost nothing.
    is_free: bool = False
    #: Seconds for which a rate limit asks to pause, which may be 0. None if it is no rate limit.
    pause: float | None = None


ReadFault = Callable[[BaseException], Fault]


class Meter:
    """Holds one call's requests to the limits and the timeout, and adds up what they spend."""

    def __init__(
        self, context: TrialContext, role: str, endpoint: str, *, erred_before: bool
    ) -> None:
        self.context, self._role, self._endpoint = context, role, endpoint
        #: This call ended in an error before the run was resumed.
        self.erred_before = erred_before
        #: OpenTelemetry's spans of the latest request.
        self.spans: Spans = ()
        self._usage = NO_USAGE
        #: The latest request failed at an unknown cost. Refused ones are free, and do not count.
        self._failed_unpriced = False

    @property
    def usage(self) -> Usage:
        return self._usage.plus(Usage(cost=None)) if self._failed_unpriced else self._usage

    def request(
        self,
        send: Callable[[], Any],
        *,
        is_retry: bool = False,
        read_fault: ReadFault | None = None,
    ) -> Any:
        """`send` may be async, and says what it spent with `report_usage`.

        `read_fault` is given where `send` asks a server, and is not the user's own code.
        """
        for _ in range(_SECOND_CHANCES):
            try:
                return self._attempt(send, is_retry, read_fault)
            except HeldUp:
                if "world" in self.context.arguments:  # which the first attempt may have changed
                    raise
        return self._attempt(send, is_retry, read_fault)

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)
        self.context.waited += seconds

    def add(self, usage: Usage) -> None:
        self._usage = self._usage.plus(usage)

    def _attempt(
        self, send: Callable[[], Any], is_retry: bool, read_fault: ReadFault | None
    ) -> Any:
        context, asked = self.context, time.perf_counter()
        context.limiter.acquire(self._endpoint)
        context.waited += time.perf_counter() - asked
        tally = Tally(context.limiter, self._role, is_remote=read_fault is not None)
        token, was_traced, self.spans = active.set(tally), spans.listen(), tally.spans
        calls = 0 if is_retry else 1
        fault = None
        try:
            answer = call_users_code(send, context)
            if not (tally.is_remote or isinstance(answer, str)):
                answer = self._with_usage_counted(answer, tally)
            if not was_traced and spans.listen():
                context.notify(spans.TOO_LATE)
            return answer
        except OutOfResources:
            calls, fault = 0, Fault(is_free=True)
            raise
        except BaseException as error:
            fault = read_fault(error) if read_fault else Fault()
            tally.timed_out = isinstance(error, AgentTimeout)
            raise
        finally:
            active.reset(token)
            try:
                self._settle(tally, calls, fault)
            finally:
                context.limiter.release(self._endpoint, fault.pause if fault else None)

    def _with_usage_counted(self, answer: object, tally: Tally) -> object:
        """What the user's code returns may tell what it has spent."""
        if reader_of(answer):
            answer = Answer(answer)
        if not isinstance(answer, Answer):
            return answer
        if answer.usage != NO_USAGE:
            if not tally.reports:
                report_usage_of(answer)
        elif answer.spending:
            from pytest_arena.metering.results import usages_in

            tally.returned = usages_in(answer.spending, self.context.counted_responses)
        return answer

    def _settle(self, tally: Tally, calls: int, fault: Fault | None) -> None:
        """Count a request that has ended, in the call's usage and against `max_cost`."""
        limiter, reports = self.context.limiter, tally.close()
        if tally.returned:
            from pytest_arena.metering.results import counted_once

            reports = counted_once(tally.returned, tally.reports, traced=reports)
        used = _CALL if calls else NO_USAGE
        if reports:
            used = total(reports)._replace(calls=calls)
        if fault and fault.is_free and not reports:
            self.add(used)
            return
        if self._failed_unpriced:  # journalled apart, so that this attempt's cost can be known
            limiter.write_off(self._role, _UNPRICED_CALL)
        self._failed_unpriced = fault is not None and (tally.timed_out or not reports)
        if tally.may_lack_usage():  # what it may lack is counted for the run as a whole
            self.context.notify(_UNCLAIMED)
            self.add(used.plus(Usage(cost=None)))
        elif reports or fault:
            self.add(used)
        else:  # an answer whose cost nobody has reported
            used = _UNPRICED_CALL if calls else Usage(cost=None)
            self.add(used)
        limiter.charge(Charge(self._role, used.cost, "failure" if fault else "answer"))


def call_users_code(function: Callable[[], Any], context: TrialContext) -> Any:
    """Call the user's function, plain or async, and wait for it no longer than the timeout."""
    result = (context.call_within or call_within)(context.timeout, function)
    if not isinstance(result, str) and inspect.isawaitable(result):
        from pytest_arena.usercode.event_loop import await_within

        return await_within(result, context)
    return result


#: One trial's agent.
Ask = Callable[[Inputs, Meter], Answer]


class LoadedAgent(Protocol):
    """An agent of any kind, ready to serve trials."""

    #: True if an answer may depend on the trial's earlier calls, so that those cannot be replayed
    #: ahead of a real one.
    has_memory: bool = False
    #: What the user's code asks for beyond its inputs, each with whether it needs a value.
    parameters: Mapping[str, bool] = MappingProxyType({})

    def start(self, context: TrialContext) -> Ask: ...

    def close(self) -> None:
        """Free whatever it holds, once the run is over. Most agents hold nothing."""
        return
