"""The tool calls and the usage that OpenTelemetry's GenAI spans tell of a call.

Nothing here imports OpenTelemetry unless the user's code has.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import Context, ContextVar
from typing import TYPE_CHECKING, Any

from pytest_arena.core.records import Usage
from pytest_arena.core.settings import ModelSettings
from pytest_arena.core.text import as_json, as_text
from pytest_arena.core.traces import Message, ToolCall, messages_in, parsed, tool_calls_in
from pytest_arena.metering.tally import Tally, current_tally, is_ours, unclaimed
from pytest_arena.metering.usage import amount

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

Spans = Sequence["ReadableSpan"]

TOO_LATE = (
    "OpenTelemetry was set up during a call, so the first calls lack their tool calls and usage. "
    "Set it up when the agent's file is imported"
)
#: Each has the name that the conventions give it, then an older one.
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
_OUTPUT_TOKENS = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")
#: The rest of what decides the price, under the names that the common libraries give it.
_CACHE_READ = ("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens")
_CACHE_WRITE = (
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
)
_TIER = ("openai.response.service_tier", "gen_ai.openai.response.service_tier")
_COST = ("operation.cost", "gen_ai.usage.cost", "gen_ai.cost.total_cost", "litellm.cost.total")
_ARGUMENTS = ("gen_ai.tool.call.arguments", "tool_arguments")
_RESULT = ("gen_ai.tool.call.result", "tool_response")

_is_ignored: ContextVar[bool] = ContextVar("arena_ignores_spans", default=False)
_lock = threading.Lock()
_listened_to: object = None


def listen() -> bool:
    """Have the global tracer provider's spans recorded. False if there is none."""
    global _listened_to
    if "opentelemetry.sdk.trace" not in sys.modules:
        return False
    from opentelemetry.trace import get_tracer_provider

    provider = get_tracer_provider()
    if not hasattr(provider, "add_span_processor"):
        return False
    with _lock:
        if provider is not _listened_to:
            provider.add_span_processor(_recorder())
            _listened_to = provider
    return True


def ignoring_spans() -> Context:
    """An empty context, for a request whose usage is reported in another way."""
    context = Context()
    context.run(_is_ignored.set, True)
    return context


def tool_calls_of(spans: Spans) -> list[ToolCall]:
    """The tools that were run or, if only the model's client is traced, that it asked for."""
    if not any(_operation(span) in ("execute_tool", "invoke_agent") for span in spans):
        return tool_calls_in(m for span in _innermost(spans, _said_by) for m in _said_by(span))
    run = {_id(span): _tool_call(span) for span in spans if _operation(span) == "execute_tool"}
    # A framework and the library under it may each trace the same call.
    around = {_id(span): run.get(_parent(span)) for span in spans}
    return [
        call for key, call in run.items() if not (outer := around[key]) or outer.name != call.name
    ]


def _recorder() -> "SpanProcessor":
    from opentelemetry.sdk.trace import SpanProcessor

    class Recorder(SpanProcessor):
        def __init__(self) -> None:
            #: For each span that has not ended: whose it is. It may end in another thread.
            self._owners: dict[int | None, Tally | None] = {}
            #: Those with a child that has had usage. Their own, as an agent's, only adds that up.
            self._repeating: set[int | None] = set()

        def on_start(self, span: "ReadableSpan", parent_context: object = None) -> None:
            if not _is_ignored.get():
                self._owners[_id(span)] = tally = current_tally()
                if tally and tally.is_open:
                    tally.spans.append(span)

        def on_end(self, span: "ReadableSpan") -> None:
            if (key := _id(span)) not in self._owners:
                return
            receiver, repeats = self._owners.pop(key) or unclaimed(), key in self._repeating
            self._repeating.discard(key)
            has_usage = bool(_get(span, *_INPUT_TOKENS, *_OUTPUT_TOKENS))
            if (has_usage or repeats) and _parent(span) in self._owners:
                self._repeating.add(_parent(span))
            if has_usage and not repeats and receiver and is_ours(receiver):
                receiver.add(_usage(span), is_traced=True)

    return Recorder()


def _innermost(spans: Spans, tells: Callable[["ReadableSpan"], object]) -> Iterator["ReadableSpan"]:
    """Of the spans for which `tells` holds, those that contain no other such span."""
    parents, telling = {_id(span): _parent(span) for span in spans}, list(filter(tells, spans))
    outer: set[int | None] = {None}
    for span in telling:
        above = _parent(span)
        while above not in outer:
            outer.add(above)
            above = parents.get(above)
    return (span for span in telling if _id(span) not in outer)


def _tool_call(span: "ReadableSpan") -> ToolCall:
    name = _get(span, "gen_ai.tool.name") or span.name.removeprefix("execute_tool ")
    result, arguments = as_json(_get(span, *_RESULT)), parsed(as_json(_get(span, *_ARGUMENTS)))
    has_failed = not span.status.is_ok or bool(_get(span, "error.type"))
    return ToolCall(
        as_text(name), arguments, span.status.description if result is None else result, has_failed
    )


def _said_by(span: "ReadableSpan") -> list[Message]:
    """What was new in a request to a model, and the reply."""
    sent, reply = (
        messages_in(parsed(_get(span, f"gen_ai.{side}.messages"))) for side in ("input", "output")
    )
    earlier = [n + 1 for n, message in enumerate(sent) if message.get("role") == "assistant"]
    return sent[max(earlier, default=0) :] + reply


def _usage(span: "ReadableSpan") -> Usage:
    given, written = _tokens(span, *_INPUT_TOKENS), _tokens(span, *_OUTPUT_TOKENS)
    cost = None if given is None or written is None else _cost(span, given, written)
    return Usage(0, given or 0, written or 0, cost)


def _cost(span: "ReadableSpan", given: int, written: int) -> float | None:
    from pytest_arena.metering.prices import Tokens, list_price, price
    from pytest_arena.metering.responses import tier_of

    if stated := _get(span, *_COST):  # some libraries say 0 where they know no price
        return amount(stated)
    read, stored = _tokens(span, *_CACHE_READ) or 0, _tokens(span, *_CACHE_WRITE) or 0
    if read + stored > given:  # by the conventions, the input includes its cached tokens
        return None
    tokens = Tokens(
        input_tokens=given, output_tokens=written, cache_read_tokens=read, cache_write_tokens=stored
    )
    tokens.tier = tier_of(_get(span, *_TIER))
    model = as_text(_get(span, "gen_ai.response.model", "gen_ai.request.model"))
    if host := _get(span, "server.address"):  # a local model may have a hosted namesake
        return price(ModelSettings(model=model), f"https://{host}", tokens)
    return list_price(model, tokens)


def _tokens(span: "ReadableSpan", *keys: str) -> int | None:
    """0 if the span has none, and None if its value is no count."""
    number = amount(_get(span, *keys) or 0)
    return None if number is None else int(number)


def _operation(span: "ReadableSpan") -> Any:
    implied = "execute_tool" if _get(span, "gen_ai.tool.name") else None
    return _get(span, "gen_ai.operation.name") or implied


def _get(span: "ReadableSpan", *keys: str) -> Any:
    attributes = span.attributes or {}
    return next((attributes[key] for key in keys if key in attributes), None)


def _id(span: "ReadableSpan") -> int | None:
    return int(span.context.span_id) if span.context else None


def _parent(span: "ReadableSpan") -> int | None:
    return span.parent.span_id if span.parent else None
