"""Reading what a response says of its own usage, whichever provider or framework it is from.

A response is JSON or an SDK's object. Paths such as `usage.cost` lead into either.
"""

import inspect
from collections.abc import Mapping
from functools import cache
from numbers import Number
from typing import Any

from genai_prices import extract_usage

from pytest_arena.metering.prices import Tokens

_USAGE = ("usage", "usageMetadata", "usage_metadata", "context_wrapper.usage")
_MODEL = (
    *("model", "modelVersion", "model_version", "model_name", "response.model_name"),
    *("response_metadata.model_name", "response_metadata.model"),
)
#: A key that tells the form of a usage, and then genai-prices' provider and API flavour for that
#: form, and the key that servers leave out when it is 0.
_FORMS = {
    "prompt_tokens": ("openai", "chat", "completion_tokens"),
    "input_tokens_details": ("openai", "responses", "output_tokens"),
    "input_tokens": ("anthropic", "default", "output_tokens"),
    "promptTokenCount": ("google", "default", "candidatesTokenCount"),
    "inputTokens": ("aws", "default", "outputTokens"),
}
#: Where those who borrow one of the forms say how many of its input tokens were cached.
#: LangChain's are under `input_token_details`, and it names some after the service tier.
_CACHED = {
    "cache_read_tokens": (
        *("cache_read_tokens", "cached_tokens", "cache_read_input_tokens"),
        *("prompt_cache_hit_tokens", "cachedInputTokens", "inputTokenDetails.cacheReadTokens"),
        *(f"input_token_details.{tier}cache_read" for tier in ("", "priority_", "flex_")),
    ),
    "cache_write_tokens": (
        *("cache_write_tokens", "cache_creation_input_tokens"),
        "inputTokenDetails.cacheWriteTokens",
        *(f"input_token_details.{tier}cache_creation" for tier in ("", "priority_", "flex_")),
    ),
    "cache_write_5m_tokens": ("input_token_details.ephemeral_5m_input_tokens",),
    "cache_write_1h_tokens": (
        "cache_write_1h_tokens",
        "input_token_details.ephemeral_1h_input_tokens",
        "prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens",
    ),
}
_TIER = ("service_tier", "serviceTier", "trafficType", "traffic_type", "x-gemini-service-tier")
#: Where a usage states its cost: Perplexity, OpenRouter, DeepInfra and the Pydantic AI Gateway.
_COST = ("cost.total_cost", "cost", "estimated_cost", "logfire_ai_gateway.cost")
_TICKS_PER_DOLLAR = 10**10  # xAI's unit


def tokens_in(response: object, headers: Mapping[str, str] | None = None) -> Tokens | None:
    """None if it tells of no usage. Raises ValueError or TypeError if that makes no sense."""
    usage = _at(response, *_USAGE)
    if usage is None and _at(response, *_FORMS, "prompt_token_count") is not None:
        usage = response
    usage, headers = _plain(usage), headers or _at(response, "sdk_http_response.headers")
    # LangChain and pydantic-ai keep what else the server said apart.
    about = _at(response, "response_metadata", "provider_details")
    usages = [usage, _at(about, "token_usage", "usage"), about]
    try:
        cost = _stated_cost(response, usages, headers)
    except (ValueError, TypeError):  # it is no number, but the tokens may still be priced
        cost = None
    if isinstance(usage, dict) and "prompt_token_count" in usage:
        usage = _in_camel_case(usage)
    if isinstance(usage, dict) and usage.keys() & _FORMS:
        tokens = _counted(usage)
    elif cost is not None:
        tokens = Tokens()
    else:
        return None
    places = [*usages, response, headers]
    tokens.tier = tier_of(_first(places, *_TIER), _first(usages, "speed"))
    tokens.stated_cost = cost
    return tokens


def tier_of(service_tier: object, speed: object = None) -> dict[str, str]:
    """In the words of the price table."""
    service_tier = getattr(service_tier, "value", service_tier)  # Google's is an enum
    name = str(service_tier or "").lower().removeprefix("on_demand_")
    found = {"processing" if name == "batch" else "service_tier": name, "speed": str(speed or "")}
    return {key: value for key, value in found.items() if value}


def hosted_model_of(response: object, given: str | None) -> str:
    """The model to price. Empty for Ollama and llama.cpp, whose models only share a hosted name."""
    fingerprint = _first([response, _at(response, "response_metadata")], "system_fingerprint")
    if fingerprint == "fp_ollama" or isinstance(_at(response, "timings"), dict):
        return ""
    return str(given or _at(response, *_MODEL) or "")


def _counted(usage: dict[str, Any]) -> Tokens:
    if _is_plain(usage):
        return Tokens(input_tokens=usage["prompt_tokens"], output_tokens=usage["completion_tokens"])
    provider, flavor, optional = next(form for key, form in _FORMS.items() if key in usage)
    body = {"usageMetadata" if provider == "google" else "usage": {optional: 0, **usage}}
    counts = vars(extract_usage(body, provider_id=provider, api_flavor=flavor).usage)
    for kind, paths in _CACHED.items():
        if not counts.get(kind) and (cached := _at(usage, *paths)):
            counts[kind] = cached
    if by_lifetime := sum(counts.get(f"cache_write_{each}_tokens", 0) for each in ("5m", "1h")):
        counts["cache_write_tokens"] = max(counts.get("cache_write_tokens", 0), by_lifetime)
    # Some servers count the reasoning in the total alone.
    if isinstance(whole := usage.get("total_tokens"), int):
        counts["output_tokens"] = max(counts["output_tokens"], whole - counts["input_tokens"])
    return Tokens(**counts)


def _is_plain(usage: dict[str, Any]) -> bool:
    """Whether it is OpenAI's, with no tokens of a special kind. Most are, and need no reader."""
    match usage:
        case {"prompt_tokens": int(given), "completion_tokens": int(written), **rest}:
            is_whole = rest.pop("total_tokens", given + written) == given + written
            details = (
                each.values() if isinstance(each, dict) else [each] for each in rest.values()
            )
            return is_whole and not any(map(any, details))
    return False


def _stated_cost(response: object, usages: list[Any], headers: object) -> float | None:
    if (cost := _first(usages, *_COST)) is not None:
        # With a key of the user's own, OpenRouter's cost is only its fee.
        upstream = _first(usages, "cost_details.upstream_inference_cost") or 0
        return float(cost) + (float(upstream) if _first(usages, "is_byok") else 0.0)
    if (ticks := _first(usages, "cost_in_usd_ticks")) is not None:
        return float(ticks) / _TICKS_PER_DOLLAR
    # LiteLLM's library and its proxy, and the Claude Agent SDK. They say 0 for want of a price.
    paths = ("_hidden_params.response_cost", "x-litellm-response-cost", "total_cost_usd")
    return float(_first([response, headers], *paths) or 0) or None


def _first(values: list[Any], *paths: str) -> Any:
    for each in values:
        if each is not None and (found := _at(each, *paths)) is not None:
            return found
    return None


def _at(value: object, *paths: str) -> Any:
    """The value at the first of the paths that has one."""
    if value is None:
        return None
    for path in _steps_of(paths):
        if type(value) is dict and path[0] not in value:  # as with most paths
            continue
        found: Any = value
        for name in path:
            is_mapping = type(found) is dict or isinstance(found, Mapping)  # which is slow to tell
            if (found := found.get(name) if is_mapping else getattr(found, name, None)) is None:
                break
        else:
            if not (callable(found) and inspect.isroutine(found)):
                return found
    return None


@cache
def _steps_of(paths: tuple[str, ...]) -> list[list[str]]:
    return [path.split(".") for path in paths]


def _plain(value: Any, depth: int = 3) -> Any:
    """An SDK's object as the JSON that the server sent, without what it left out."""
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
    if value is None or isinstance(value, str | Number | list) or not depth:
        return value
    if not isinstance(value, Mapping):
        value = {name: _at(value, name) for name in dir(value) if name[0] != "_"}
    return {name: _plain(each, depth - 1) for name, each in value.items() if each is not None}


def _in_camel_case(value: Any) -> Any:
    """Google's SDK spells the keys of its JSON in Python's way, and its server does not."""
    from pydantic.alias_generators import to_camel

    if isinstance(value, dict):
        return {to_camel(key): _in_camel_case(each) for key, each in value.items()}
    return list(map(_in_camel_case, value)) if isinstance(value, list) else value
