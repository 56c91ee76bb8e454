"""Which agent a suite runs. Deciding imports none of the agent's code."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pytest_arena.agents.secrets import public_url
from pytest_arena.domains.base import Domain, Inputs, Model
from pytest_arena.errors import ArenaError, Unavailable
from pytest_arena.files import display_path
from pytest_arena.importing import is_function, source_digest, split_spec
from pytest_arena.records import Json

MAIN = "agent"
_LLM_SETTINGS = (
    "system_prompt",
    "prompt",
    "explain",
    "temperature",
    "max_tokens",
    "reasoning_effort",
)


@dataclass(frozen=True)
class Choice:
    kind: Literal["user", "llm", "baseline", "none"]
    #: What `report.json` says under `agent`.
    description: Json
    spec: str = ""
    consult: Callable[[Model, Inputs], str] | None = None


def choose_agents(domain: Domain) -> dict[str, Choice]:
    """The main agent, and one for each further role."""
    choices = {MAIN: _main(domain)}
    for name, role in domain.roles().items():
        choice = _named(domain, role.spec, role.consult)
        if choice is None:
            raise Unavailable(
                f"{domain.name} needs a {name}. Name yours with --arena-{name} path.py, "
                "or a model for the built-in one with --arena-model NAME."
            )
        choices[name] = choice
    return choices


def _main(domain: Domain) -> Choice:
    if not domain.needs_agent:
        return Choice("none", {"kind": "none", "name": "none"})
    if choice := _named(domain, domain.settings.agent, domain.consult):
        return choice
    if baseline := domain.baseline():
        about = (inspect.getdoc(baseline) or "").partition("\n")[0]
        return Choice("baseline", {"kind": "baseline", "name": "offline baseline", "about": about})
    raise Unavailable(
        f"{domain.name} has no offline baseline, so it needs an agent. Name yours with "
        "--arena-agent path.py, or a model with --arena-model NAME."
    )


def _named(
    domain: Domain, spec: str | None, consult: Callable[[Model, Inputs], str]
) -> Choice | None:
    settings = domain.settings
    model = {"model": settings.model, "base_url": public_url(settings.base_url)}
    if spec:
        code = {"sha256": source_digest(spec), "object": split_spec(spec)[1]}
        if settings.model and is_function(spec):
            unused = f"a function, which is not given the model {settings.model}"
            model |= {"model": None, "unused_model": settings.model, "about": unused}
        return Choice(
            "user", _set({"kind": "user", "name": display_path(spec)} | code | model), spec
        )
    if settings.model:
        own = {name: getattr(settings, name) for name in _LLM_SETTINGS}
        description = {"kind": "llm", "name": "built-in LLM agent"} | model | own
        return Choice("llm", _set(description), consult=consult)
    if settings.base_url:
        raise ArenaError("--arena-base-url needs the model's name too. Add --arena-model NAME.")
    return None


def _set(description: Json) -> Json:
    return {
        k: value for k, value in description.items() if value is not None and value is not False
    }
