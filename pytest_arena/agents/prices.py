"""What a model's tokens cost."""

from contextlib import suppress

from pytest_arena.settings import ModelSettings


def list_price(
    model: str,
    input_tokens: int,
    output_tokens: int,
    cached_tokens: int = 0,
    url: str | None = None,
) -> float | None:
    """The cost in USD by genai-prices' bundled table, or None if it does not know the model."""
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=min(cached_tokens, input_tokens) or None,
    )
    # A known host has prices of its own. Behind any other, the model's name decides.
    for name, host in dict.fromkeys(
        [(model, url), (model, None), (model.removeprefix("openai/"), None)]
    ):
        with suppress(LookupError, ValueError):
            return float(calc_price(usage, name, provider_api_url=host).total_price)
    return None


def price(
    settings: ModelSettings, input_tokens: int, output_tokens: int, cached_tokens: int = 0
) -> float | None:
    if settings.input_price is not None and settings.output_price is not None:
        return (input_tokens * settings.input_price + output_tokens * settings.output_price) / 1e6
    model = settings.model or ""
    return list_price(model, input_tokens, output_tokens, cached_tokens, settings.base_url)
