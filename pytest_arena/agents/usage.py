"""How the user's code says what it spent."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from numbers import Number
from typing import TYPE_CHECKING, Any

from pytest_arena.agents.context import current
from pytest_arena.records import JUDGE, UNMETERED, Answer, Call, Usage, total
from pytest_arena.text import as_json

if TYPE_CHECKING:
    from pytest_arena.agents.prices import Tokens

# No call comes near this, and sums of such numbers stay finite.
_MOST = 10**12
_NONSENSE = (
    f"some usage was not a number from 0 to {_MOST:,}, so the tokens leave it out and the cost may "
    "be unknown"
)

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
    """From within an agent, a tool or a check: count a model call's tokens and its cost in USD.

    Pass a provider's response, as its SDK's object or as JSON, or else the numbers. With no `cost`,
    the model's price is looked up. Outside an evaluation this does nothing.
    """
    if (so_far := reported.get()) is None:
        return
    given, written = amount(input_tokens or 0), amount(output_tokens or 0)
    looked_up = None
    if response is not None and (tokens := read_tokens(response)) is not None:
        given, written = float(tokens.input_tokens), float(tokens.output_tokens)
        name = model or _member(response, "model", "modelVersion", "model_version")
        looked_up = _list_price(name, tokens) if cost is None and not _is_local(response) else None
    elif response is not None and not (given or written):
        given = written = None
        if cost is None:
            _caution(
                f"report_usage() could read no usage in a {type(response).__name__}, so the cost "
                "is unknown. Give it the provider's whole response, or the numbers"
            )
    elif cost is None and model and given is not None and written is not None:
        from pytest_arena.agents.prices import Tokens

        looked_up = _list_price(model, Tokens(input_tokens=int(given), output_tokens=int(written)))
    known_cost = looked_up if cost is None else amount(cost)
    so_far.append(Usage(0, int(given or 0), int(written or 0), known_cost))


@contextmanager
def counting_usage(name: str, role: str, save: Callable[[Call], None]) -> Iterator[None]:
    """Keep what code spends in requests of its own, as a tool or a scorer may."""
    spent: list[Usage] = []
    token = reported.set(spent)
    try:
        yield
    finally:
        reported.reset(token)
        if spent:  # a judge's usage is shown only if it has calls
            usage = total(spent)._replace(calls=len(spent) * (role == JUDGE))
            save(Call(UNMETERED + name, Answer(usage=usage), role))


def read_tokens(response: object) -> "Tokens | None":
    """Of every kind, from the response of any provider. None if it does not tell them."""
    from pytest_arena.agents.prices import tokens_in

    used = _plain(_member(response, "usage", "usageMetadata", "usage_metadata"))
    if not isinstance(used, dict):
        return None
    try:
        tokens = tokens_in(used)
    except (ValueError, TypeError, ArithmeticError):
        _caution(_NONSENSE)
        return None
    return None if None in map(amount, (tokens.input_tokens, tokens.output_tokens)) else tokens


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
    _caution(_NONSENSE)
    return None


def _caution(text: str) -> None:
    if context := current.get():
        context.caution(text)


def _list_price(model: object, tokens: "Tokens") -> float | None:
    from pytest_arena.agents.prices import list_price

    return list_price(str(model), tokens) if model else None


def _is_local(response: object) -> bool:
    """Ollama and llama.cpp give themselves away. Their models may have a hosted namesake."""
    is_ollama = _member(response, "system_fingerprint") == "fp_ollama"
    return is_ollama or isinstance(_member(response, "timings"), dict)


def _member(value: object, *names: str) -> Any:
    found = (value.get(n) if isinstance(value, Mapping) else getattr(value, n, None) for n in names)
    return next((each for each in found if each is not None), None)


def _plain(value: Any, depth: int = 3) -> Any:
    """An SDK's object as the JSON that the server sent, without what it left out."""
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
    if value is None or isinstance(value, str | Number | list) or not depth:
        return value
    names = value if isinstance(value, Mapping) else (n for n in dir(value) if n[0] != "_")
    members = ((name, _member(value, name)) for name in names)
    return {k: _plain(v, depth - 1) for k, v in members if v is not None and not callable(v)}
