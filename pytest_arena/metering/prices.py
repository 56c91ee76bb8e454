"""What a request costs: what its server says, or else the price that genai-prices knows."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from genai_prices import Usage, calc_price

from pytest_arena.core.settings import ModelSettings

#: Models that only their makers host, so that any other server which offers one is a gateway.
_CLOSED = re.compile(r"(\w+/)?(gpt-(?!oss)|chatgpt|o\d|claude|gemini|grok)", re.IGNORECASE)
#: Providers whose prices hold at any address, as behind a gateway, by their names in the table.
_CLOUDS = {"azure": "azure", "bedrock": "aws"}


class Tokens(Usage):
    """The tokens of every kind that a request took, and what else its price depends on."""

    #: Such as `{"service_tier": "flex"}`, in the words of the price table.
    tier: Mapping[str, str] = {}
    #: In USD, if the response says what it cost.
    stated_cost: float | None = None

    @classmethod
    def from_raw(cls, obj: object) -> Self:
        return cls(**vars(Usage.from_raw(obj)))

    def __add__(self, other: Any) -> Self:
        both = super().__add__(other)
        both.tier = self.tier
        if self.stated_cost is not None and other.stated_cost is not None:
            both.stated_cost = self.stated_cost + other.stated_cost
        return both


def price(settings: ModelSettings, url: str, tokens: Tokens) -> float | None:
    """The cost in USD of a request to that address, or None if it is not known."""
    if tokens.stated_cost:  # a gateway also states 0 for a model whose price only the user knows
        return tokens.stated_cost
    if settings.input_price is not None and settings.output_price is not None:
        given, written = float(tokens.input_tokens), float(tokens.output_tokens)
        return (given * settings.input_price + written * settings.output_price) / 1e6
    model = settings.model or ""
    cost = tokens.stated_cost
    if url.startswith("https:"):  # the table lists hosted services, and is slow to load
        cost = list_price(model, tokens, provider_api_url=url)
    if cost is None and settings.provider in _CLOUDS:
        cost = list_price(model, tokens, provider_id=_CLOUDS[settings.provider])
    return list_price(model, tokens) if cost is None and _CLOSED.match(model) else cost


def list_price(model: str, tokens: Tokens, **host: Any) -> float | None:
    """The stated cost, or else the bundled table's. None if that lacks the model at this host."""
    if tokens.stated_cost is not None:
        return tokens.stated_cost
    for name in dict.fromkeys([model, re.sub(r"^(openai|models)/", "", model)]):
        with suppress(LookupError, ValueError):
            return float(calc_price(tokens, name, price_context=tokens.tier, **host).total_price)
    return None
