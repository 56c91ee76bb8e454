"""Which agents a suite runs. Deciding that imports none of their code; loading them does."""

import hashlib
import inspect
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from pytest_arena.agents.column import ColumnAgent
from pytest_arena.agents.meter import LoadedAgent
from pytest_arena.agents.secrets import public_url
from pytest_arena.agents.user import FunctionAgent, load_user_agent
from pytest_arena.domains.base import Domain, Inputs
from pytest_arena.domains.scored import ScoredTable
from pytest_arena.errors import ArenaError, Unavailable
from pytest_arena.files import display_path
from pytest_arena.importing import digests, is_function
from pytest_arena.records import MAIN, Json, Sample
from pytest_arena.scorers.scorer import Scorer, answer_form
from pytest_arena.settings import JudgeSettings, ModelSettings, Settings
from pytest_arena.sources import split_spec

PROMPT_SETTINGS = ("system_prompt", "prompt", "explain")
SAMPLING_SETTINGS = ("temperature", "max_tokens", "reasoning_effort")

Consult = Callable[[Any, Inputs], object]


@dataclass(frozen=True)
class AgentSpec:
    #: What `report.json` says under `agent`.
    description: Json
    #: Calls to one endpoint share its rate, and wait together when it asks them to.
    endpoint: str
    #: None where nobody is asked, since the answers are stored or none is needed.
    load: Callable[[], LoadedAgent] | None = None
    #: The user's code, as the suite names it.
    code: str = ""

    @property
    def kind(self) -> Literal["user", "llm", "baseline", "column", "stored", "none"]:
        return self.description["kind"]  # type: ignore[no-any-return]


def choose_agents(
    domain: Domain, settings: Settings, samples: Iterable[Sample], scorers: Sequence[Scorer]
) -> dict[str, AgentSpec]:
    """The main agent, and one for each further role. `scorers` may ask for a form of answer."""
    specs = {MAIN: _main(domain, settings, samples, scorers)}
    for name, role in domain.roles().items():
        spec = _named(domain, settings, name, role.spec, role.consult)
        if spec is None and not settings.answers:
            raise Unavailable(
                f"{domain.name} needs a {name}. Name yours with --arena-{name} path.py, "
                "or a model for the built-in one with --arena-model NAME."
            )
        specs[name] = spec or specs[MAIN]
    return specs


def judge_spec(judge: JudgeSettings, suite: Settings) -> AgentSpec:
    from pytest_arena.agents.judges import consult_as_judge, load_function_judge

    if code := judge.agent:
        load = partial(load_function_judge, code)
        return AgentSpec(_of_code(code), _own_code(suite), load, code)
    spec = _model_spec(judge, suite, consult_as_judge, {"name": "model"}, is_main=False)

    def load_model() -> LoadedAgent:
        try:
            return spec.load()  # type: ignore[misc]
        except ArenaError as error:  # the option is the agent's
            said = str(error).replace("--arena-base-url", "the judge's base_url")
            raise ArenaError(f"the judge: {said}") from None

    return replace(spec, load=load_model)


def _main(
    domain: Domain, settings: Settings, samples: Iterable[Sample], scorers: Sequence[Scorer]
) -> AgentSpec:
    if not domain.needs_agent:
        return AgentSpec({"kind": "none", "name": "none"}, _own_code(settings))
    if settings.answers:
        name = f"the answers in {display_path(settings.answers)}"
        return AgentSpec({"kind": "stored", "name": name}, _own_code(settings))
    if column := settings.answer_column:
        cells = json.dumps([sample.row[column] for sample in samples]).encode()
        description = {"kind": "column", "name": f"the column {column}", "column": column}
        description["answers_sha256"] = hashlib.sha256(cells).hexdigest()
        return AgentSpec(description, _own_code(settings), partial(ColumnAgent, column))
    if spec := _named(domain, settings, MAIN, settings.agent, domain.consult, scorers):
        return spec
    if offline := domain.baseline():
        about = (inspect.getdoc(offline) or "").partition("\n")[0]
        description = {"kind": "baseline", "name": "offline baseline", "about": about}
        return AgentSpec(description, _own_code(settings), partial(FunctionAgent, offline, True))
    if isinstance(domain, ScoredTable):
        raise Unavailable(
            "nobody answers. Add `agent: bot.py`, `model: NAME`, or `answer_column: NAME` for "
            "answers that are in the table."
        )
    raise Unavailable(
        f"{domain.name} has no offline baseline, so it needs an agent. Name yours with "
        "--arena-agent path.py, or a model with --arena-model NAME."
    )


def _named(
    domain: Domain,
    settings: Settings,
    role: str,
    code: str | None,
    consult: Consult,
    scorers: Sequence[Scorer] = (),
) -> AgentSpec | None:
    if code:
        model = {"model": settings.model, "base_url": public_url(settings.base_url)}
        if settings.model and is_function(code):
            unused = f"a function, which is not given the model {settings.model}"
            model |= {"model": None, "unused_model": settings.model, "about": unused}
        load = partial(load_user_agent, code, role, domain)
        return AgentSpec(_without_unset(_of_code(code) | model), _own_code(settings), load, code)
    if settings.model:
        prompts = {name: getattr(settings, name) for name in PROMPT_SETTINGS}
        return _model_spec(
            settings,
            settings,
            consult,
            prompts | {"scorer_prompt": answer_form(scorers) or None},
            is_main=role == MAIN,
            keeps_replies=domain.multi_step,
            scorers=scorers,
        )
    if settings.base_url:
        raise ArenaError("--arena-base-url needs the model's name too. Add --arena-model NAME.")
    return None


def _of_code(code: str) -> Json:
    named = {"kind": "user", "name": display_path(code), **digests(code)}
    return _without_unset(named | {"object": split_spec(code)[1]})


def _model_spec(
    model: ModelSettings, suite: Settings, consult: Consult, about: Json, **options: Any
) -> AgentSpec:
    def load() -> LoadedAgent:
        from pytest_arena.agents.llm.agent import LLMAgent

        return LLMAgent(model, suite, consult, **options)

    url = public_url(model.base_url)
    description = {"kind": "llm", "name": "built-in LLM agent", "model": model.model}
    description |= {"base_url": url, **about} | {k: getattr(model, k) for k in SAMPLING_SETTINGS}
    return AgentSpec(_without_unset(description), f"{url} {model.api_key_env} {model.model}", load)


def _own_code(settings: Settings) -> str:
    """What the user's code calls is not known, so only a rate of its own sets it apart."""
    return f"own code at {settings.rpm} a minute"


def _without_unset(description: Json) -> Json:
    return {k: v for k, v in description.items() if v is not None and v is not False}
