"""How the user's code says what it spent."""

from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from pytest_arena.agents.context import current
from pytest_arena.records import Answer, Usage
from pytest_arena.text import as_json

# No call comes near this, and sums of such numbers stay finite.
_MOST = 10**12

#: Collects what is reported during the present call.
reported: ContextVar[list[Usage] | None] = ContextVar("arena_usage", default=None)


def report_usage(
    response: Any = None,
    /,
    *,
    input_tokens: int = 0,
    output_tokens: int = 0,
    cost: float | None = None,
    model: str | None = None,
) -> None:
    """From within an agent: count a model call's tokens and its cost in USD.

    Pass an OpenAI or Anthropic response, or the numbers. With no `cost`, the model's price is
    looked up. Outside an evaluation this does nothing.
    """
    if (so_far := reported.get()) is None:
        return
    if (used := getattr(response, "usage", None)) is not None:
        input_tokens = getattr(used, "prompt_tokens", None) or getattr(used, "input_tokens", 0)
        output_tokens = getattr(used, "completion_tokens", 0) or getattr(used, "output_tokens", 0)
        model = model or getattr(response, "model", None)
    tokens = amount(input_tokens or 0), amount(output_tokens or 0)
    if cost is None and model and None not in tokens:
        from pytest_arena.agents.prices import list_price

        cost = list_price(str(model), int(tokens[0] or 0), int(tokens[1] or 0))
    known_cost = None if cost is None else amount(cost)
    so_far.append(Usage(0, int(tokens[0] or 0), int(tokens[1] or 0), known_cost))


def report_usage_of(answer: Answer) -> None:
    """For an agent that puts its usage in its `Answer`, as a `Usage` or as a mapping."""
    given = answer.usage._asdict() if isinstance(answer.usage, Usage) else as_json(answer.usage)
    if isinstance(given, dict):
        tokens = {name: given.get(name, 0) for name in ("input_tokens", "output_tokens")}
        # A Usage has a cost of 0 unless it is given one, and tokens are seldom free.
        report_usage(**tokens, cost=given.get("cost") or None)


def amount(number: Any) -> float | None:
    """None for nonsense. To raise would lose the answer that the call has just paid for."""
    with suppress(TypeError, ValueError, OverflowError):
        if 0 <= float(number) <= _MOST:
            return float(number)
    if context := current.get():
        context.caution(
            f"some usage was not a number from 0 to {_MOST:,}, so the tokens leave it out and "
            "the cost may be unknown"
        )
    return None
