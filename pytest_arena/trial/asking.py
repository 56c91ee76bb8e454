"""The play of a trial whose test asks for itself, with the fixture `ask`."""

import copy
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

from pytest_arena.agents.python import FunctionAgent
from pytest_arena.core.errors import OutOfResources, RunStopped, with_causes
from pytest_arena.core.protocols import Inputs
from pytest_arena.core.records import Answer, Usage, answer_of
from pytest_arena.core.roles import MAIN
from pytest_arena.core.verdicts import Play
from pytest_arena.metering.meter import Meter
from pytest_arena.store.events import Discard
from pytest_arena.trial.history import without_repeats
from pytest_arena.trial.journal import TrialJournal
from pytest_arena.trial.replay import Calls
from pytest_arena.usercode.context import Charge, Limiter, TrialContext
from pytest_arena.usercode.own_thread import await_here, call_here
from pytest_arena.usercode.threads import CallWithin


def _call_given(inputs: Inputs) -> object:
    return inputs["function"]()


#: The agent is whichever function the test hands to `ask`.
ASKED = FunctionAgent(_call_given, gets_domain=False)


class _Asked(Answer):
    """It stands where a test had the function's own result, so that `assert ask(...)` and
    `assert ask(...) != "no"` must not hold whatever the answer is."""

    __slots__ = ()

    def __repr__(self) -> str:
        """pytest prints it for a failed assertion, so it has only what the agent gave."""
        called = f", tool_calls={[c.name for c in self.tool_calls]}" if self.tool_calls else ""
        return f"Answer({self.output!r}{called})"

    def __bool__(self) -> bool:
        return bool(self.output or self.tool_calls)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Answer):
            return self.to_json() == other.to_json()
        raise TypeError("`ask` gives an Answer. Compare its `text` or its `output`")


class _NotAwaitedYet(OutOfResources):
    """The function has only returned something to await, so this was no call yet."""

    def __init__(self, awaitable: Awaitable[object]) -> None:
        self.awaitable = awaitable


@dataclass
class _Admitted:
    """The limits, for a call that has been given its turn already."""

    charge: Callable[[Charge], None]
    write_off: Callable[[str, Usage], None]

    def acquire(self, endpoint: str) -> None:
        return

    def release(self, endpoint: str, retry_after: float | None) -> None:
        return


class Asking:
    """Its calls take the same steps as any others, but are never replayed."""

    def __init__(self, context: TrialContext, journal: TrialJournal, endpoint: str) -> None:
        self.context, self.journal, self._endpoint = context, journal, endpoint
        self._send, self._numbers = ASKED.start(context), count()
        self._latest, self._errors = "", list[BaseException]()
        #: Each call's messages, or else the texts that were passed to its function, and its reply.
        self._said: list[dict[str, Any]] = []
        self.has_asked = False
        if earlier := [call.key for call in journal.calls_of_play]:
            journal.add(Discard(earlier))

    @property
    def answer(self) -> Answer:
        """The latest reply, with the messages and the tool calls of them all."""
        return answer_of([c for c in self.journal.calls_of_play if not c.error], self._latest)

    @property
    def as_judged(self) -> Answer:
        """Several calls are a conversation, whether or not they gave their messages."""
        answer = self.answer
        return replace(answer, messages=self._said) if len(self._answers) > 1 else answer

    @property
    def why_invalid(self) -> str:
        return next((answer.invalid for answer in self._answers if answer.invalid), "")

    @property
    def _answers(self) -> list[Answer]:
        return [call.answer for call in self.journal.calls_of_play if call.role == MAIN]

    def ask(
        self, function: Callable[..., Any], /, *args: Any, **keywords: Any
    ) -> Answer | Coroutine[Any, Any, Answer]:
        __tracebackhide__ = True
        call, limiter = partial(function, *args, **keywords), self.context.limiter
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            return self._ask_async(call, call, limiter)
        try:
            return self._ask(call, call, limiter, _call_plainly)
        except _NotAwaitedYet as stop:  # as from `lambda: client.post(...)`
            awaitable, admitted = stop.awaitable, _Admitted(limiter.charge, limiter.write_off)
        return self._ask_async(call, lambda: awaitable, admitted)

    def has_raised(self, error: BaseException) -> bool:
        """Whether an error of the test goes back to one of a function that it asked."""
        return any(each is own for each in with_causes(error) for own in self._errors)

    def play(self, error: str) -> Play:
        """`error` is that of the test, if it had one."""
        if error:
            return Play.failed(error)
        answers = self._answers
        play = Play(prediction=self._latest, seconds=sum(answer.seconds for answer in answers))
        if len(answers) > 1 and not any(answer.messages for answer in answers):
            play.transcript = self._said
        return play

    def _ask(
        self,
        asked: partial[Any],
        function: Callable[[], Any],
        limiter: Limiter,
        call_within: CallWithin,
    ) -> Answer:
        __tracebackhide__ = True
        # Calls may overlap, and each has its own time spent waiting.
        context = copy.copy(self.context)
        context.limiter, context.call_within = limiter, call_within
        calls = Calls(context, lambda _: (ASKED, self._endpoint), {}, self.journal.add)

        def send(_: object, meter: Meter) -> Answer:
            answer = self._send({"function": function}, meter)
            return without_repeats(answer, self.answer.messages, {}) if answer.messages else answer

        try:
            answer = calls.ask(MAIN, {"ask": next(self._numbers)}, send)
        except (OutOfResources, RunStopped):
            raise
        except BaseException as error:
            self.has_asked = True
            self._errors.append(error)
            raise
        self.has_asked, self._latest = True, answer.text
        texts = [each for each in (*asked.args, *asked.keywords.values()) if isinstance(each, str)]
        self._said += answer.messages or [
            {"role": "user", "content": "\n".join(texts) or "(not recorded)"},
            {"role": "assistant", "content": answer.text},
        ]
        given = copy.deepcopy(answer)  # a copy, which the test may change
        given.__class__ = _Asked
        return given

    async def _ask_async(
        self, asked: partial[Any], function: Callable[[], Any], limiter: Limiter
    ) -> Answer:
        """A thread waits for the call's turn and journals it. The call runs on the test's loop."""
        __tracebackhide__ = True
        from anyio import from_thread, to_thread

        async def run(seconds: float | None, call: Callable[[], Any]) -> object:
            return await await_here(seconds, call())

        def on_the_loop(seconds: float | None, call: Callable[[], Any]) -> object:
            return from_thread.run(run, seconds, call)

        return await to_thread.run_sync(self._ask, asked, function, limiter, on_the_loop)


def _call_plainly(seconds: float | None, function: Callable[[], Any]) -> object:
    __tracebackhide__ = True
    if inspect.isawaitable(result := call_here(seconds, function)):
        raise _NotAwaitedYet(result)
    return result
