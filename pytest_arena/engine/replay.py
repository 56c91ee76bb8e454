"""The calls of one trial: replayed where the journal has them, and otherwise made and journalled.

Resuming, scoring a run again and a domain's checkpoints are all this one device.
"""

import copy
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar, cast

from pytest_arena.agents.context import TrialContext
from pytest_arena.agents.meter import Ask, LoadedAgent, Meter
from pytest_arena.domains.base import Inputs
from pytest_arena.engine.failures import describe_error
from pytest_arena.errors import Crowded, RunStopped
from pytest_arena.records import CHECKPOINT, MAIN, ONLY_CALL, Answer, Call, Usage, fingerprint
from pytest_arena.text import as_json, one_line

T = TypeVar("T")
#: Finds a role's agent and its endpoint. None stands for a role whose answers are all stored.
FindAgent = Callable[[str], tuple[LoadedAgent, str] | None]


class NotStored(RunStopped):
    """A run that is scored again asks what the first one did not."""


class StartOver(BaseException):
    """What was replayed of this role is of no use after all, so the trial asks it afresh."""


class StoredFailure(Exception):
    """The call failed in the run whose answers these are."""


class Calls:
    def __init__(
        self,
        context: TrialContext,
        find_agent: FindAgent,
        kept: Mapping[str, Call],
        save: Callable[[Call], None],
    ) -> None:
        self.context, self._find_agent, self._kept, self._save = context, find_agent, kept, save
        #: Those that were replayed or made, by key.
        self.used: dict[str, Call] = {}
        #: How long the replayed ones took when they were made.
        self.replayed_seconds = 0.0
        self._times_asked: dict[str, int] = {}
        self._replayed_roles: set[str] = set()
        #: The key of the checkpoint that is being computed.
        self._checkpoint = ""

    def ask(
        self, role: str, inputs: Inputs, send: Callable[[LoadedAgent, Meter], Answer]
    ) -> Answer:
        """`inputs` identify the call, and `send` makes it if it has to be made."""
        key, found = self._key(role, inputs), self._find_agent(role)
        if stored := self._stored(role, key, failures_too=found is None):
            self._replay(stored)
            self._replayed_roles.add(role)
            if stored.error:
                raise StoredFailure(stored.error)
            return stored.answer
        if found is None or (found[0].has_memory and role in self._replayed_roles):
            raise self.lacking(role)
        erred_before = bool(self._kept) and any(call.error for call in self._kept.values())
        meter, timer = Meter(self.context, role, found[1], erred_before=erred_before), self._timer()
        try:
            answer = send(found[0], meter)
        except BaseException as error:
            if meter.usage != Usage() or not isinstance(error, RunStopped | Crowded):
                spent = Answer(usage=meter.usage, seconds=timer())
                self.keep(Call(key, spent, role, error=describe_error(error)))
            raise
        answer.usage, answer.seconds = meter.usage, timer()
        self.keep(Call(key, answer, role))
        return answer

    def checkpoint(self, name: str, compute: Callable[[], T]) -> T:
        if stored := self._kept.get(key := CHECKPOINT + name):
            self._replay(stored)
            return cast(T, copy.deepcopy(stored.answer.output))
        outer, self._checkpoint, timer = self._checkpoint, key, self._timer()
        try:
            value = compute()
        finally:
            self._checkpoint = outer
        roles = {call.role for call in self.used.values() if call.key.startswith(f"{key}/")}
        role = MAIN if MAIN in roles else min(roles, default="")
        self.keep(Call(key, Answer(value, seconds=timer()), role))
        return value

    def keep(self, call: Call) -> None:
        redact, answer = self.context.redact, call.answer
        call.printed, call.error = self.context.printed.take(redact), redact(call.error)
        answer.invalid = redact(answer.invalid)
        tools = answer.tool_calls and as_json(answer.tool_calls)
        said = [answer.output, answer.messages, answer.text, tools]
        if (masked := redact(said)) != said:
            output, messages, text, tool_calls = masked
            call.answer = replace(
                answer, output=output, messages=messages, text=text, tool_calls=tool_calls
            )
        self.used[call.key] = call
        self._save(call)

    def lacking(self, role: str) -> BaseException:
        """What to raise when the stored calls of a role do not serve."""
        if self._find_agent(role):
            return StartOver(role)
        return NotStored(
            f"for sample {one_line(self.context.sample.id)!r}, the domain asks the {role} "
            "something that the stored run does not hold, so it cannot be scored again. "
            "Run it without --arena-answers"
        )

    def _key(self, role: str, inputs: Inputs) -> str:
        # A checkpoint's calls may work through side effects, so only the whole is replayed.
        name = f"{self._checkpoint}/{role}" if self._checkpoint else f"{role}:{_digest(inputs)}"
        times = self._times_asked[name] = self._times_asked.get(name, 0) + 1
        return f"{name}:{times}"

    def _stored(self, role: str, key: str, *, failures_too: bool) -> Call | None:
        if not self._kept:
            return None
        call = self._kept.get(key)
        if call is None and not any(call.role == role for call in self.used.values()):
            call = self._kept.get(ONLY_CALL.format(role=role))
        if call is None or (failures_too and call.error):
            return call
        is_void = call.error or call.is_checkpointed or (call.discarded and not failures_too)
        return None if is_void else call

    def _replay(self, call: Call) -> None:
        self.used[call.key] = call
        self.replayed_seconds += call.answer.seconds

    def _timer(self) -> Callable[[], float]:
        """Seconds from now on, without those that were spent waiting for others."""
        started = time.perf_counter() - self.context.waited
        return lambda: round(max(time.perf_counter() - self.context.waited - started, 0.0), 6)


class TrialAgent:
    """The `Agent` that `Domain.evaluate` gets."""

    def __init__(self, calls: Calls, role: str = MAIN) -> None:
        self._calls, self._role = calls, role
        self._ask: Ask | None = None

    def __call__(self, inputs: Inputs) -> str:
        def send(agent: LoadedAgent, meter: Meter) -> Answer:
            self._ask = self._ask or agent.start(self._calls.context)
            # A copy, so that an agent which edits its inputs does not edit the sample.
            own = {k: v if isinstance(v, str) else copy.deepcopy(v) for k, v in inputs.items()}
            return self._ask(own, meter)

        return self._calls.ask(self._role, inputs, send).text

    def role(self, name: str) -> "TrialAgent":
        return TrialAgent(self._calls, name)

    def checkpoint(self, name: str, compute: Callable[[], T]) -> T:
        return self._calls.checkpoint(name, compute)

    @property
    def folder(self) -> Path:
        folder = self._calls.context.run_folder / "samples" / self._calls.context.trial.name
        folder.mkdir(parents=True, exist_ok=True)
        return folder


def _digest(inputs: Inputs) -> str:
    try:
        return fingerprint(inputs)[:12]
    except (TypeError, ValueError):  # a live object, which the agent may act on: never replayed
        return uuid.uuid4().hex
