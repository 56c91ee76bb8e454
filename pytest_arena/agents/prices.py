"""How many tokens a reply took, and what they cost. genai-prices knows both."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from genai_prices import Usage as Tokens
from genai_prices import calc_price, extract_usage

from pytest_arena.settings import ModelSettings

__all__ = ["Tokens", "list_price", "price", "tokens_in"]

#: By a key of a usage: whose form it has, and what is taken for 0 if it is left out.
_FORMS = {
    "prompt_tokens": ("openai", "chat", "completion_tokens"),
    "input_tokens_details": ("openai", "responses", "output_tokens"),
    "input_tokens": ("anthropic", "default", "output_tokens"),
    "promptTokenCount": ("google", "default", "candidatesTokenCount"),
    "inputTokens": ("aws", "default", "outputTokens"),
}
#: Models that nobody can host, so that any server which offers one passes its maker's price on.
_CLOSED = re.compile(r"(\w+/)?(gpt-(?!oss)|chatgpt|o\d|claude|gemini|grok)", re.IGNORECASE)
#: Providers whose prices hold at any address, as behind a gateway, by their names in the table.
_CLOUDS = {"azure": "azure", "bedrock": "aws"}


def tokens_in(usage: Mapping[str, Any]) -> Tokens:
    """Raises ValueError for a form that is not known, and for numbers that make no sense."""
    for key, (provider, flavor, optional) in _FORMS.items():
        if key in usage:
            body = {"usageMetadata" if provider == "google" else "usage": {optional: 0, **usage}}
            tokens = extract_usage(body, provider_id=provider, api_flavor=flavor).usage
            # Some servers count the reasoning in the total alone.
            if isinstance(whole := usage.get("total_tokens"), int):
                tokens.output_tokens = max(tokens.output_tokens, whole - int(tokens.input_tokens))
            return tokens
    raise ValueError("it counts no tokens")


def list_price(model: str, tokens: Tokens, **host: Any) -> float | None:
    """The cost in USD by the bundled table, or None if it does not know the model there."""
    for name in dict.fromkeys([model, re.sub(r"^(openai|models)/", "", model)]):
        with suppress(LookupError, ValueError):
            return float(calc_price(tokens, name, **host).total_price)
    return None


def price(settings: ModelSettings, url: str, tokens: Tokens) -> float | None:
    if settings.input_price is not None and settings.output_price is not None:
        given, written = float(tokens.input_tokens), float(tokens.output_tokens)
        return (given * settings.input_price + written * settings.output_price) / 1e6
    model = settings.model or ""
    cost = list_price(model, tokens, provider_api_url=url)
    if cost is None and settings.provider in _CLOUDS:
        cost = list_price(model, tokens, provider_id=_CLOUDS[settings.provider])
    return list_price(model, tokens) if cost is None and _CLOSED.match(model) else cost
