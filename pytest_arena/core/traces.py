"""What an agent said and which tools it called, from messages in the forms that SDKs give them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pytest_arena.core.text import as_json, as_text

Message = dict[str, Any]

#: The types of the parts that ask for a tool, and that answer. Each line is one vendor's:
#: OpenAI's Responses API, Anthropic, pydantic-ai, and OpenTelemetry or LangChain.
_CALLS = (
    *("function_call", "custom_tool_call", "mcp_call"),
    *("tool_use", "server_tool_use", "mcp_tool_use"),
    "tool-call",
    "tool_call",
)
_RESULTS = (
    *("function_call_output", "custom_tool_call_output"),
    *("tool_result", "mcp_tool_result", "web_search_tool_result", "web_fetch_tool_result"),
    *("tool-return", "retry-prompt"),
    *("tool_call_response", "tool"),
)
_IMAGES = ("image_url", "input_image", "image")


@dataclass(slots=True)
class ToolCall:
    name: str
    #: A JSON value: the parsed arguments, or their text if it is not JSON.
    arguments: Any = None
    #: None if no result was seen.
    result: Any = None
    failed: bool = False


def messages_in(history: object) -> list[Message]:
    """An agent's history as JSON messages, whatever objects it keeps them in."""
    items = as_json(history or [])
    listed = items if isinstance(items, list) else [items]
    return [message for item in listed for message in _unwrapped(item)]


def is_conversation(value: object) -> bool:
    """Whether logged JSON is a list of messages, among which may be the Responses API's items."""
    items = _mappings(value)
    kinds = (*_CALLS, *_RESULTS, "human", "ai")
    others = [item for item in items if not (_is_turn(item) or _type(item) in kinds)]
    return items == value and len(others) < len(items) and all("type" in item for item in others)


def tool_calls_in(messages: Iterable[Message]) -> list[ToolCall]:
    """Ids are often reused, so a result belongs to the latest message that called with its id.

    Where ids are missing or alike, results are taken to come in the order of the calls.
    """
    calls: list[ToolCall] = []
    waiting: list[tuple[str, ToolCall]] = []
    for message in messages:
        asked = [(_id(request), _call(request)) for request in _requests(message)]
        ids = {call_id for call_id, _ in asked}
        calls += [call for _, call in asked]
        waiting = [each for each in waiting if each[0] not in ids] + asked
        for result in _results(message):
            wanted = _id(result)
            fitting = (n for n, (known, _) in enumerate(waiting) if wanted in (known, ""))
            if (position := next(fitting, None)) is not None:
                _, call = waiting.pop(position)
                call.result = _plain(_first(result, "content", "output", "response", "result"))
                call.failed = _has_failed(result)
    return calls


def parsed(value: object) -> Any:
    """The value that a text spells in JSON. Anything else stays as it is."""
    with suppress(ValueError, RecursionError):
        if isinstance(value, str):
            return as_json(json.loads(value, parse_constant=str))
    return value


def last_reply(messages: Iterable[Message]) -> str:
    """The assistant's last words, without its tool calls."""
    for message in reversed(list(messages)):
        content = message.get("content")
        if isinstance(content, list):
            content = "\n".join(as_text(p["text"]) for p in _mappings(content) if "text" in p)
        if _role(message).lower() in ("assistant", "ai") and (text := as_text(content)):
            return text
    return ""


def without_images(messages: Iterable[Message]) -> Iterator[Message]:
    """With a word in place of each image, whose data is the dataset's to keep."""
    for message in messages:
        if isinstance(parts := message.get("content"), list):
            message = message | {"content": [_without_image(part) for part in parts]}
        yield message


def readable(messages: Iterable[Message]) -> list[dict[str, str]]:
    """Messages as `{role, content}`, all in text."""
    return [{"role": _role(message), "content": _text_of(message)} for message in messages]


def _text_of(message: Message) -> str:
    """A message as a person would read it, with a line for each tool that it calls."""
    calls = [_call(request) for request in _requests(message)]
    keys = [key for key in ("content", "text", "parts", "output", "summary") if key in message]
    content = _first(message, *keys) if keys or calls else message
    parts = content if isinstance(content, list) else [content]
    said = [_said(_without_image(part)) for part in parts if _type(part) not in _CALLS]
    said += [f"{call.name}({as_text(call.arguments)})" for call in calls]
    return "\n".join(filter(None, said))


def _unwrapped(item: Any) -> list[Message]:
    """A provider's whole response stands for the messages in it."""
    match item:
        case {"choices": [{"message": dict(message)}, *_]}:
            return [message]
        case {"object": "response", "output": list(items)}:
            return _mappings(items)
        case dict():
            return [item]
    return [{"role": "agent", "content": item}]


def _requests(message: Message) -> list[Message]:
    listed = message.get("tool_calls")
    named = []
    if isinstance(listed, list):
        named = [{"name": each} if isinstance(each, str) else each for each in listed]
    # LangChain lists a call that is among the parts as well.
    return _mappings([*named, message.get("function_call")]) or [
        part for part in (message, *_parts(message)) if _type(part) in _CALLS
    ]


def _results(message: Message) -> list[Message]:
    parts = list(filter(_is_result, _parts(message)))
    return [message] if not parts and _is_result(message) else parts


def _call(request: Message) -> ToolCall:
    [asked, *_] = _mappings([request.get("function"), request.get("custom"), request])
    return ToolCall(
        as_text(_first(asked, "name", "tool_name")),
        parsed(_first(asked, "arguments", "input", "args")),
        _first(request, "result", "output", "error"),
        _has_failed(request),
    )


def _is_turn(item: Message) -> bool:
    has_words = bool(item.keys() & {"content", "tool_calls", "function_call"})
    return isinstance(item.get("role"), str) and has_words


def _is_result(part: Message) -> bool:
    return part.get("role") in ("tool", "function") or _type(part) in _RESULTS


def _has_failed(part: Message) -> bool:
    is_flagged = any(part.get(key) for key in ("failed", "is_error", "error"))
    is_so_called = _first(part, "status", "outcome") in ("error", "failed", "denied")
    return is_flagged or is_so_called or _type(part) == "retry-prompt"


def _role(message: Message) -> str:
    if role := message.get("role"):
        return as_text(role)
    if _type(message) in _RESULTS:
        return "tool"
    is_models = _type(message) in (*_CALLS, "reasoning")
    return "assistant" if is_models else as_text(_first(message, "type", "kind") or "agent")


def _said(part: Any) -> str:
    said = _first(part, "text", "content", "thinking") if isinstance(part, dict) else None
    return as_text(part if said is None else _plain(said))


def _plain(content: Any) -> Any:
    """Blocks of text as one text, so that a result reads alike in every form."""
    texts = [part.get("text") for part in _mappings(content) if "text" in _type(part)]
    return "\n".join(map(as_text, texts)) if texts and len(texts) == len(content) else content


def _without_image(part: Any) -> Any:
    return "(an image)" if _type(part) in _IMAGES else part


def _id(part: Message) -> str:
    # A result's own `id` is not that of its call, except in OpenTelemetry's form.
    own = None if _is_result(part) and _type(part) != "tool_call_response" else part.get("id")
    return as_text(_first(part, "tool_call_id", "tool_use_id", "call_id") or own)


def _type(part: object) -> str:
    return as_text(_first(part, "type", "part_kind")) if isinstance(part, dict) else ""


def _parts(message: Message) -> list[Message]:
    return _mappings(_first(message, "content", "parts"))


def _first(part: Message, *keys: str) -> Any:
    return next((part[key] for key in keys if part.get(key) is not None), None)


def _mappings(value: object) -> list[Message]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
