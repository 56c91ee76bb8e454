"""The calls of one trial: replayed where the journal has them, and otherwise made and journalled.

Resuming, scoring a run again and a domain's checkpoints are all this one device.
"""

import copy
import uuid
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TypeVar, cast

from pytest_arena.core.errors import OutOfResources, RunStopped
from pytest_arena.core.masking import mask
from pytest_arena.core.protocols import Inputs
from pytest_arena.core.records import CHECKPOINT, ONLY_CALL, Answer, Call, Usage, fingerprint
from pytest_arena.core.roles import MAIN
from pytest_arena.core.text import one_line
from pytest_arena.core.traces import Message
from pytest_arena.metering.meter import Ask, LoadedAgent, Meter
from pytest_arena.store.events import Discard, Event
from pytest_arena.trial.failures import describe_error
from pytest_arena.trial.history import without_repeats
from pytest_arena.usercode.context import TrialContext
from pytest_arena.usercode.reading import RecordingFiles

T = TypeVar("T")
#: Finds a role's agent and its endpoint. None stands for a role whose answers are all stored.
FindAgent = Callable[[str], tuple[LoadedAgent, str] | None]


class NotStored(RunStopped):
    """A run that is scored again asks what the first one did not."""


class StartOver(BaseException):
    """What was replayed of this role is of no use after all, so the trial asks it afresh."""


class StoredFailure(Exception):
    """The call failed in the run whose answers these are."""


def replayable(calls: Sequence[Call], *, is_safe: bool) -> list[Call]:
    """Of a trial's stored calls, those that may stand in for real ones.

    Unless its domain is safe to replay, the agent may have changed something that `evaluate` looks
    at. Checkpoints store such effects, but only up to the first call that is made outside one.
    """
    if any(call.masked for call in calls):
        return []
    if is_safe:
        return list(calls)
    return list(takewhile(lambda call: call.is_checkpointed or not call.role, calls))


class Calls:
    def __init__(
        self,
        context: TrialContext,
        find_agent: FindAgent,
        kept: Mapping[str, Call],
        save: Callable[[Event], None],
    ) -> None:
        self.context, self._find_agent, self._kept, self._save = context, find_agent, kept, save
        #: Those that were replayed or made, by key.
        self.used: dict[str, Call] = {}
        #: How long the replayed ones took when they were made.
        self.replayed_seconds = 0.0
        self._times_asked: dict[str, int] = {}
        #: The roles with a replayed call that the agent itself would have remembered.
        self._forgetful_roles: set[str] = set()
        #: The key of the checkpoint that is being computed.
        self._checkpoint = ""

    def ask(
        self, role: str, inputs: Inputs, send: Callable[[LoadedAgent, Meter], Answer]
    ) -> Answer:
        """`inputs` identify the call, and `send` makes it if it has to be made."""
        context, key, found = self.context, self._key(role, inputs), self._find_agent(role)
        if self._kept and (stored := self._stored(role, key, failures_too=found is None)):
            self._replay(stored)
            if stored.answer.has_session or (found and found[0].has_memory):
                self._forgetful_roles.add(role)
            if stored.error:
                raise StoredFailure(stored.error)
            return stored.answer
        if found is None or role in self._forgetful_roles:
            raise self.lacking(role)
        erred_before = bool(self._kept) and any(call.error for call in self._kept.values())
        meter, started = Meter(context, role, found[1], erred_before=erred_before), context.clock()
        try:
            with RecordingFiles(context.opened, role):
                answer = send(found[0], meter)
        except BaseException as error:
            if meter.usage != Usage() or not isinstance(error, RunStopped | OutOfResources):
                spent = Answer(usage=meter.usage, seconds=context.since(started))
                self.keep(Call(key, spent, role, error=describe_error(error)))
            raise
        answer.usage, answer.seconds = meter.usage, context.since(started)
        self.keep(Call(key, answer, role))
        return answer

    def checkpoint(self, name: str, compute: Callable[[], T]) -> T:
        if (stored := self._kept.get(key := CHECKPOINT + name)) and not stored.discarded:
            self._replay(stored)
            return cast(T, copy.deepcopy(stored.answer.output))
        if stale := [each for each in self._kept if each.startswith(f"{key}/")]:
            self._save(Discard(stale))  # of an attempt that did not finish
        outer, self._checkpoint, started = self._checkpoint, key, self.context.clock()
        try:
            value = compute()
        finally:
            self._checkpoint = outer
        roles = {call.role for call in self.used.values() if call.key.startswith(f"{key}/")}
        role = MAIN if MAIN in roles else min(roles, default="")
        self.keep(Call(key, Answer(value, seconds=self.context.since(started)), role))
        return value

    def keep(self, call: Call) -> None:
        call.printed = self.context.printed.take()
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


class TrialAgent:
    """The `Agent` that `Domain.evaluate` gets."""

    def __init__(self, calls: Calls, role: str = MAIN) -> None:
        self._calls, self._role = calls, role
        self._ask: Ask | None = None
        self._said: list[Message] = []

    def __call__(self, inputs: Inputs) -> str:
        def send(agent: LoadedAgent, meter: Meter) -> Answer:
            self._ask = self._ask or agent.start(self._calls.context)
            # A copy, so that an agent which edits its inputs does not edit the sample.
            own = {k: v if isinstance(v, str) else copy.deepcopy(v) for k, v in inputs.items()}
            answer = self._ask(own if self._role == MAIN else mask(own), meter)
            return without_repeats(answer, self._said, inputs) if answer.messages else answer

        answer = self._calls.ask(self._role, inputs, send)
        self._said += answer.messages
        return answer.text

    def role(self, name: str) -> "TrialAgent":
        return TrialAgent(self._calls, name)

    def checkpoint(self, name: str, compute: Callable[[], T]) -> T:
        return self._calls.checkpoint(name, compute)

    @property
    def folder(self) -> Path:
        folder = self._calls.context.run_folder / "samples" / self._calls.context.trial.name
        folder.mkdir(parents=True, exist_ok=True)
        self._calls.context.outputs.add(folder)
        return folder


def _digest(inputs: Inputs) -> str:
    try:
        return fingerprint(inputs)[:12]
    except (TypeError, ValueError):  # a live object, which the agent may act on: never replayed
        return uuid.uuid4().hex
