"""Which agents a suite runs. Deciding that imports none of their code; loading them does."""

import hashlib
import inspect
import json
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pytest_arena.agents.column import ColumnAgent
from pytest_arena.agents.llm.images import image_urls
from pytest_arena.agents.llm.prompts import Prompts
from pytest_arena.agents.user import FunctionAgent, load_user_agent
from pytest_arena.core.errors import ArenaError, Unavailable
from pytest_arena.core.files import display_path, json_digest, sha256
from pytest_arena.core.protocols import Inputs
from pytest_arena.core.records import Json, Sample
from pytest_arena.core.roles import MAIN
from pytest_arena.core.settings import (
    CommandSettings,
    HttpSettings,
    JudgeSettings,
    ModelSettings,
    Settings,
)
from pytest_arena.domains.base import Domain
from pytest_arena.domains.scored import ScoredTable
from pytest_arena.metering.meter import LoadedAgent
from pytest_arena.models.secrets import key_variable, public_url
from pytest_arena.scorers.scorer import Scorer, answer_form
from pytest_arena.usercode.importing import digests, is_function
from pytest_arena.usercode.sources import split_spec

#: Those of the built-in LLM agent that hold for the agent under evaluation, and not for a grader.
ASKING_SETTINGS = (
    *("system_prompt", "prompt", "messages_column", "turns_column", "image_columns"),
    *("output_schema", "tools"),
)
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
    #: What the built-in LLM agent sends.
    prompts: Prompts | None = None

    @property
    def kind(
        self,
    ) -> Literal[
        "user", "http", "command", "llm", "baseline", "selector", "column", "stored", "none"
    ]:
        return self.description["kind"]  # type: ignore[no-any-return]


def choose_agents(
    domain: Domain, settings: Settings, samples: Collection[Sample], scorers: Sequence[Scorer]
) -> dict[str, AgentSpec]:
    """The main agent, and one for each further role. `scorers` may ask for a form of answer."""
    specs = {MAIN: _main(domain, settings, samples, scorers)}
    for name, role in domain.roles().items():
        spec = _users(role.spec, domain, settings, name) if role.spec else None
        spec = spec or _built_in(settings, role.consult, domain.multi_step)
        if spec is None and not settings.answers:
            raise Unavailable(
                f"{domain.name} needs a {name}. Name yours with --arena-{name} path.py, "
                "or a model for the built-in one with --arena-model NAME."
            )
        specs[name] = spec or specs[MAIN]
    return specs


def judge_spec(judge: JudgeSettings, suite: Settings) -> AgentSpec:
    from pytest_arena.agents.judges import OwnJudge, consult_as_judge, load_function_judge

    if code := judge.agent:
        if _is_remote(code):
            own = _remote(code, suite)
        else:
            load = partial(load_function_judge, code)
            own = AgentSpec(_of_code(code), _own_code(suite), load, code)
        return replace(own, load=lambda: OwnJudge(own.load()))  # type: ignore[misc]
    spec = _model_spec(judge, suite, consult_as_judge, {"name": "model"}, Prompts(Settings()))

    def load_model() -> LoadedAgent:
        try:
            return spec.load()  # type: ignore[misc]
        except ArenaError as error:  # the option is the agent's
            said = str(error).replace("--arena-base-url", "the judge's base_url")
            raise ArenaError(f"the judge: {said}") from None

    return replace(spec, load=load_model)


def _main(
    domain: Domain, settings: Settings, samples: Collection[Sample], scorers: Sequence[Scorer]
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
    if settings.selector and domain.load_selector:
        select = domain.load_selector(settings.selector)
        description = {"kind": "selector", "name": display_path(settings.selector)}
        description |= {"about": "a trained selector", "selector_sha256": sha256(settings.selector)}
        return AgentSpec(description, _own_code(settings), partial(FunctionAgent, select, True))
    if settings.agent:
        return _users(settings.agent, domain, settings, MAIN)
    prompts = _prompts(domain, settings, scorers) if settings.model else None
    if spec := _built_in(settings, domain.consult, domain.multi_step, prompts, samples):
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


def _users(code: str, domain: Domain, settings: Settings, role: str) -> AgentSpec:
    if _is_remote(code):
        return _remote(code, settings)
    model = {"model": settings.model, "base_url": public_url(settings.base_url)}
    if settings.model and is_function(code):
        unused = f"a function, which is not given the model {settings.model}"
        model |= {"model": None, "unused_model": settings.model, "about": unused}
    load = partial(load_user_agent, code, role, domain.settings, domain.default_model)
    return AgentSpec(_without_unset(_of_code(code) | model), _own_code(settings), load, code)


def _is_remote(code: str) -> bool:
    """Whether it runs outside this process."""
    return isinstance(getattr(code, "value", None), HttpSettings | CommandSettings)


def _remote(named: Any, suite: Settings) -> AgentSpec:
    given, about = named.value, _without_unset({"name": str(named), "version": named.value.version})
    if isinstance(given, CommandSettings):
        from pytest_arena.agents.command import CommandAgent, digest_of_command

        about = {"kind": "command", **about, "sha256": digest_of_command(given)}
        return AgentSpec(about, f"{named} in {given.folder}", partial(CommandAgent, given))
    from pytest_arena.agents.service import HttpAgent

    request = json.dumps(vars(replace(given, version=None))).encode()
    about = {"kind": "http", **about, "request_sha256": hashlib.sha256(request).hexdigest()}
    return AgentSpec(about, str(named), partial(HttpAgent, given, suite.max_retries))


def image_digests(domain: Domain, settings: Settings, samples: Iterable[Sample]) -> dict[str, str]:
    folder, found = _prompts(domain, settings, ()).folder, {}
    for sample in samples if settings.image_columns else ():
        with suppress(ArenaError):  # an agent of the user's own may read other things there
            cells = (sample.inputs.get(column) for column in settings.image_columns)
            found[sample.id] = json_digest([image_urls(cell, folder) for cell in cells])[:20]
    return found


def _prompts(domain: Domain, settings: Settings, scorers: Sequence[Scorer]) -> Prompts:
    dataset = Path(domain.source().path or "") if settings.image_columns else Path()
    folder = dataset if dataset.is_dir() else dataset.parent
    lists_inputs = bool(getattr(domain.settings, "input_columns", True))
    return Prompts(settings, scorers, folder.absolute(), lists_inputs)


def _built_in(
    settings: Settings,
    consult: Consult,
    keeps_replies: bool,
    prompts: Prompts | None = None,
    samples: Collection[Sample] = (),
) -> AgentSpec | None:
    """A grader has no `prompts` of the suite's."""
    if not settings.model:
        if settings.base_url:
            raise ArenaError("--arena-base-url needs the model's name too. Add --arena-model NAME.")
        return None
    about: Json = {name: getattr(settings, name) for name in ("system_prompt", "prompt", "explain")}
    if prompts is None:
        return _model_spec(settings, settings, consult, about, Prompts(Settings()), keeps_replies)
    about |= {name: getattr(settings, name) or None for name in ("messages_column", "turns_column")}
    about |= {"output_schema": settings.output_schema, "images_sha256": prompts.check(samples)}
    about["scorer_prompt"] = answer_form(prompts.scorers) or None
    code = ""
    if tools := settings.tools:
        from pytest_arena.agents.llm.tools import digest_of_tools, is_code

        about |= {
            "tools_sha256": digest_of_tools(tools),
            "max_tool_rounds": settings.max_tool_rounds,
        }
        code = tools if is_code(tools) else ""
    spec = _model_spec(settings, settings, consult, about, prompts, keeps_replies)
    return replace(spec, code=code, prompts=prompts)


def _of_code(code: str) -> Json:
    named = {"kind": "user", "name": display_path(code), **digests(code)}
    return _without_unset(named | {"object": split_spec(code)[1]})


def _model_spec(
    model: ModelSettings,
    suite: Settings,
    consult: Consult,
    about: Json,
    prompts: Prompts,
    keeps_replies: bool = False,
) -> AgentSpec:
    def load() -> LoadedAgent:
        from pytest_arena.agents.llm.agent import LLMAgent

        return LLMAgent(model, suite, consult, prompts, keeps_replies)

    url = public_url(model.base_url)
    description = {"kind": "llm", "name": "built-in LLM agent", "model": model.model}
    description |= {"provider": model.provider} if model.provider != "openai" else {}
    description |= {"base_url": url, **about} | {k: getattr(model, k) for k in SAMPLING_SETTINGS}
    endpoint = f"{url} {key_variable(model)} {model.model}"
    return AgentSpec(_without_unset(description), endpoint, load)


def _own_code(settings: Settings) -> str:
    """What the user's code calls is not known, so only a rate of its own sets it apart."""
    return f"own code at {settings.rpm} a minute"


def _without_unset(description: Json) -> Json:
    return {k: v for k, v in description.items() if v is not None and v is not False}
