"""What an agent said and which tools it called, from messages in OpenAI's or Anthropic's form."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pytest_arena.text import as_json, as_text

Message = dict[str, Any]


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
    entries = as_json(history or [])
    return [
        entry if isinstance(entry, dict) else {"role": "agent", "content": entry}
        for entry in (entries if isinstance(entries, list) else [entries])
    ]


def tool_calls_in(messages: Iterable[Message]) -> list[ToolCall]:
    """Ids are often reused, so a result belongs to the latest call that has its id."""
    calls: list[ToolCall] = []
    latest: dict[str, ToolCall] = {}
    for message in messages:
        for call_id, call in _requests(message):
            calls.append(call)
            latest[call_id] = call
        results = _blocks(message.get("content"), "tool_result")
        for result in [message] if message.get("role") == "tool" else results:
            call_id = str(result.get("tool_call_id", result.get("tool_use_id")))
            if answered := latest.get(call_id):
                answered.result = result.get("content")
                answered.failed = bool(result.get("is_error"))
    return calls


def last_reply(messages: Iterable[Message]) -> str:
    """The assistant's last words, without its tool calls."""
    replies = (m.get("content") for m in messages if str(m.get("role")).lower() == "assistant")
    texts = (
        "\n".join(as_text(part.get("text")) for part in _blocks(content) if "text" in part)
        if isinstance(content, list)
        else as_text(content)
        for content in replies
    )
    return ["", *filter(None, texts)][-1]


def without_images(messages: Iterable[Message]) -> Iterator[Message]:
    """With a word in place of each image, whose data is the dataset's to keep."""
    for message in messages:
        if isinstance(parts := message.get("content"), list):
            images = _blocks(parts, "image_url")
            message = message | {"content": ["(an image)" if p in images else p for p in parts]}
        yield message


def readable(messages: Iterable[Message]) -> list[dict[str, str]]:
    """Messages as `{role, content}`, all in text."""
    return [{"role": as_text(m.get("role", "agent")), "content": text_of(m)} for m in messages]


def text_of(message: Message) -> str:
    """A message as a person would read it, with a line for each tool that it calls."""
    content = message.get(
        "content", message.get("text", None if "tool_calls" in message else message)
    )
    parts = [
        part.get("text", part.get("content", part)) if isinstance(part, dict) else part
        for part in (content if isinstance(content, list) else [content])
        if not (isinstance(part, dict) and part.get("type") == "tool_use")
    ]
    parts += [f"{call.name}({as_text(call.arguments)})" for _, call in _requests(message)]
    return "\n".join(filter(None, map(as_text, parts)))


def _requests(message: Message) -> Iterator[tuple[str, ToolCall]]:
    for request in _blocks(message.get("tool_calls")):
        function = request["function"] if isinstance(request.get("function"), dict) else request
        arguments = function.get("arguments")
        with suppress(TypeError, ValueError, RecursionError):
            arguments = json.loads(arguments, parse_constant=str)  # type: ignore[arg-type]
        outcome = request.get("result"), bool(request.get("failed"))
        yield str(request.get("id")), ToolCall(as_text(function.get("name")), arguments, *outcome)
    for request in _blocks(message.get("content"), "tool_use"):
        yield str(request.get("id")), ToolCall(as_text(request.get("name")), request.get("input"))


def _blocks(value: object, kind: str | None = None) -> list[Message]:
    items = value if isinstance(value, list) else []
    return [item for item in items if isinstance(item, dict) and kind in (None, item.get("type"))]
