"""Naming each setting that was given and cannot take effect."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields

from pytest_arena.core.files import display_path
from pytest_arena.core.roles import MAIN
from pytest_arena.core.settings import redeclared
from pytest_arena.core.text import first_few
from pytest_arena.domains.base import Domain
from pytest_arena.domains.labelled import LabelledDomain
from pytest_arena.plan.plan import Plan
from pytest_arena.plan.roles import ASKING_SETTINGS, SAMPLING_SETTINGS

_OF_A_MODEL = (*SAMPLING_SETTINGS, "provider", "input_price", "output_price", "api_key_env")
_OF_AN_AGENT = ("agent", "model", "base_url")
_OF_CALLS = ("timeout", "max_calls", "max_cost", "rpm")


def unused_settings(*plans: Plan) -> list[str]:
    """A sentence for each. Of a suite's entries, those to which it applies are named."""
    whose = defaultdict(list)
    for plan in plans:
        for note in _notes(plan):
            whose[note].append(plan.entry)
    return [
        note if len(names) == len(plans) else f"for {first_few(names)}, {note}"
        for note, names in whose.items()
    ]


def _notes(plan: Plan) -> list[str]:
    settings = plan.domain.settings
    given = {f.name for f in fields(settings) if getattr(settings, f.name) != f.default}
    given -= {*redeclared(type(settings)), *plan.suite.defaulted}  # a default is for many suites
    reasons = {name: why for names, why in _rules(plan) for name in names if name in given}
    code = _users_code(plan.domain) if reasons else ""
    notes = [
        f"{name} has no effect: {why}"
        for name, why in reasons.items()
        if code is not None and not re.search(_use_of(name), code)
    ]
    if (file := plan.settings.env_file) and not file.exists():
        notes.append(f"env_file has no effect: there is no file {display_path(file)}")
    if (prompts := plan.agents[MAIN].prompts) and plan.samples:
        notes += prompts.notes(next(iter(plan.samples.values())))
    return notes


def _rules(plan: Plan) -> Iterator[tuple[tuple[str, ...], str]]:
    settings, kinds = plan.settings, {spec.kind for spec in plan.answerers.values()}
    ignored = plan.domain.ignored_settings() - (
        {"seed"} if settings.early_stop or plan.races else set()
    )
    ignored -= {"unsandboxed" for scorer in plan.scorers if scorer.runs_code}
    yield tuple(sorted(ignored)), f"{plan.domain.name} does not use it here"
    has_own_scorer = not all(scorer.is_built_in for scorer in plan.scorers)  # which has the timeout
    of_calls: tuple[str, ...] = () if plan.judge else _OF_CALLS[has_own_scorer:]
    if has_own_scorer or plan.is_marked or ":" in settings.domain:  # which may report usage
        of_calls = tuple(name for name in of_calls if name != "max_cost")
    if not plan.domain.needs_agent:
        yield (
            (*_OF_AN_AGENT, *of_calls, "answers", "answer_column"),
            f"{plan.domain.name} calls no agent",
        )
    elif kinds == {"column"}:
        yield (*_OF_AN_AGENT, *of_calls), "the answers come from a column"
    elif kinds == {"selector"}:
        yield _OF_AN_AGENT, "the trained selector answers"
    elif settings.answers:
        # A suite names its agent for other runs too. An option is about this one.
        of_a_model = ("model", "base_url", *_OF_A_MODEL) if kinds == {"stored"} else ()
        asked_for = {"agent", "selector", *of_a_model}.intersection(plan.suite.overridden)
        yield ("answer_column", *asked_for), "the answers come from a run"
    if plan.agents[MAIN].kind not in ("llm", "stored"):
        yield (*ASKING_SETTINGS, "max_tool_rounds"), "the agent is not the built-in LLM agent"
    elif isinstance(plan.domain, LabelledDomain):
        yield ("output_schema",), "the model is asked for a label"
    if not settings.tools or str(settings.tools).endswith(".json"):
        yield ("max_tool_rounds",), "no tool is run"
    if kinds <= {"http", "command"}:
        yield ("model", "base_url"), "the agent is a service or a program"
    if not {spec.kind for spec in plan.agents.values()} & {"http"} and not kinds & {
        "llm",
        "stored",
    }:
        yield ("max_retries",), "the agent is neither a service nor the built-in LLM agent"
    if not kinds & {"llm", "stored"}:
        cache = () if plan.judge and plan.judge.model else ("cache",)
        yield (*_OF_A_MODEL, "explain", *cache), "the built-in LLM agent is not used"
    if plan.judge is None and not plan.is_marked:
        yield ("judge",), "no scorer asks it"
    if not plan.entry:
        yield ("race",), "there is only one agent"
    if settings.baseline is None:
        yield ("max_drop", "update_baseline"), "there is no baseline"
    if not plan.is_gated:
        yield ("max_errors",), "there is no gate"
    if settings.resume_from is None:
        yield ("force_resume",), "no run is resumed"
    else:
        yield ("run_id",), "a resumed run keeps its folder"


def _use_of(name: str) -> str:
    return r"\.choose\(|\.explain\b" if name == "explain" else rf"\.{name}\b(?!\()"


def _users_code(domain: Domain) -> str | None:
    """A user's domain may read any setting, which only its source can tell. None: it has none."""
    theirs = [
        cls
        for cls in type(domain).__mro__
        if issubclass(cls, Domain) and not cls.__module__.startswith("pytest_arena.")
    ]
    try:
        return "\n".join(inspect.getsource(inspect.getmodule(cls) or cls) for cls in theirs)
    except (OSError, TypeError):
        return None
