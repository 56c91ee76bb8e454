"""A request's sampling settings, tools and schema, as pydantic-ai takes them."""

from dataclasses import replace
from typing import Any, get_args

from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ThinkingEffort
from pydantic_ai.tools import ToolDefinition

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.records import Json

#: Claude needs a limit. Its own highest would count against rate limits, and be streamed.
CLAUDE_MAX_TOKENS = 16_384
_EFFORTS = ("none", *get_args(ThinkingEffort))


def sampling(model: Model, request: Json) -> dict[str, Any]:
    effort = request.get("reasoning_effort")
    most = request.get("max_completion_tokens") or request.get("max_tokens")
    options = {"temperature": request.get("temperature")}
    if model.system == "anthropic" and options["temperature"] is not None:
        options["extra_headers"] = {"anthropic-version": "2023-06-01"}  # later ones refuse it
    if model.system == "openai":
        options |= {"max_tokens": most, "openai_reasoning_effort": effort}
    else:
        options["max_tokens"] = most or _usual_limit(model, effort)
        options["thinking"] = _thinking(effort)
    return {name: value for name, value in options.items() if value is not None}


def parameters(request: Json) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=tool["name"],
            description=tool.get("description"),
            parameters_json_schema=tool["parameters"],
            strict=tool.get("strict", False),
        )
        for tool in (each["function"] for each in request.get("tools", ()))
    ]
    plain = ModelRequestParameters(function_tools=tools)
    if "response_format" not in request:
        return plain
    form = request["response_format"]["json_schema"]
    schema = OutputObjectDefinition(form["schema"], name=form["name"], strict=form["strict"])
    return replace(plain, output_mode="native", output_object=schema)


def _thinking(effort: str | None) -> str | bool | None:
    if effort is not None and effort not in _EFFORTS:
        raise ArenaError(
            f"reasoning_effort cannot be {effort!r}. Use one of {', '.join(_EFFORTS)}."
        )
    return False if effort == "none" else effort


def _usual_limit(model: Model, effort: str | None) -> int | None:
    highest = model.profile.get("anthropic_max_output_tokens")
    if not isinstance(highest, int):
        return None
    return min(highest, CLAUDE_MAX_TOKENS) if effort in (None, "none") else highest
