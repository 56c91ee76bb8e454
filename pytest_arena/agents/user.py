"""The user's agent: a function, plain or async, or a HyperAgents `TaskAgent` class."""

import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pytest_arena.agents.context import TIMED_OUT, TrialContext
from pytest_arena.agents.deadline import AgentTimeout, HeldUp, call_within
from pytest_arena.domains.base import Domain, Inputs
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.importing import load_object
from pytest_arena.records import Usage
from pytest_arena.text import as_text

_SECOND_CHANCES = 3

Ask = Callable[[Inputs], str]
#: Makes the agent of one trial.
Starter = Callable[[TrialContext], Ask]


def load_user_agent(spec: str, role: str, domain: Domain) -> Starter:
    if url := domain.settings.base_url:
        # An unchanged TaskAgent has no argument for it. The openai client and litellm read these.
        os.environ["OPENAI_BASE_URL"] = os.environ["OPENAI_API_BASE"] = url
    found = load_object(spec, ("TaskAgent", "agent"))
    if isinstance(found, type) and hasattr(found, "forward"):
        return lambda context: _TaskAgent(found, role, domain, context).ask
    if isinstance(found, type) or not callable(found) or not _takes_one_argument(found):
        raise ArenaError(
            f"{display_path(spec)} is not an agent. Write a function `def agent(inputs): ...`, "
            "or a class with a method `forward(self, inputs)`."
        )
    return lambda context: lambda inputs: as_text(call(found, inputs, context))


def start_baseline(function: Callable[[Inputs], object]) -> Starter:
    return lambda context: lambda inputs: as_text(call(function, inputs, context, free=True))


def call(
    function: Callable[[Any], Any], inputs: Inputs, context: TrialContext, *, free: bool = False
) -> object:
    """Make one call within the limits and the timeout, and count it."""
    for _ in range(_SECOND_CHANCES):
        with suppress(HeldUp):
            return _attempt(function, inputs, context, free)
    return _attempt(function, inputs, context, free)


def _attempt(
    function: Callable[[Any], Any], inputs: Inputs, context: TrialContext, free: bool
) -> object:
    context.permits.acquire()
    context.reported = None
    # A call that fails has no chance to report, so its silence says nothing about prices.
    silent_cost: float | None = 0.0
    try:
        answer = call_within(context.timeout, lambda: function(inputs))
        if inspect.isawaitable(answer):
            from pytest_arena.agents.event_loop import await_within

            answer = await_within(context.timeout, answer)
        silent_cost = 0.0 if free else None
        return answer
    except AgentTimeout:
        silent_cost = TIMED_OUT
        raise
    finally:
        used = context.reported or Usage(cost=None if silent_cost is None else 0.0)
        context.usage = context.usage.plus(used._replace(calls=1))
        context.permits.release(used.cost if context.reported else silent_cost)


class _TaskAgent:
    """Builds the user's class at a trial's first call, and keeps it for the rest."""

    def __init__(self, cls: type, role: str, domain: Domain, context: TrialContext) -> None:
        self.cls, self.role, self.domain, self.context = cls, role, domain, context
        self.instance: Any = None

    def ask(self, inputs: Inputs) -> str:
        answer = call(self._forward, inputs, self.context)
        if not (isinstance(answer, tuple | list) and len(answer) == 2):
            return as_text(answer)
        prediction, history = answer
        messages = [_message(entry) for entry in history] if isinstance(history, list) else []
        transcript = self.context.transcript
        # An agent that keeps its history returns all of it at every step.
        transcript += messages[len(transcript) :] if _extends(messages, transcript) else messages
        return as_text(prediction)

    def _forward(self, inputs: Inputs) -> object:
        if self.instance is None:
            self.instance = self.cls(**self._arguments())
        return self.instance.forward(inputs)

    def _arguments(self) -> dict[str, str]:
        settings, folder = self.domain.settings, self.context.run_folder / f"{self.role}_evals"
        folder.mkdir(parents=True, exist_ok=True)
        offered = {
            "model": settings.model or self.domain.default_model,
            "chat_history_file": str(folder / f"chat_history_{self.context.trial.name}.md"),
        }
        taken = inspect.signature(self.cls).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values()):
            offered = {name: value for name, value in offered.items() if name in taken}
        if settings.base_url and "base_url" in taken:
            offered["base_url"] = settings.base_url
        return offered


def _extends(longer: list[dict[str, str]], shorter: list[dict[str, str]]) -> bool:
    return len(longer) > len(shorter) and longer[: len(shorter)] == shorter


def _message(entry: object) -> dict[str, str]:
    if not isinstance(entry, dict):
        return {"role": "agent", "content": as_text(entry)}
    content = entry.get("content", entry.get("text", entry))
    return {"role": as_text(entry.get("role", "agent")), "content": as_text(content)}


def _takes_one_argument(function: Callable[..., object]) -> bool:
    try:
        inspect.signature(function).bind({})
    except TypeError:
        return False
    except ValueError:  # a built-in that does not say
        pass
    return True
