"""Message lists, in the forms in which they end up in a table's cell."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.traces import is_conversation
from pytest_arena.data.formats.cells import list_in

Message = dict[str, str]

#: A list that is empty or starts with an object. Other cells are not worth parsing.
_LIST_START = re.compile(r"\s*+(?:(?:np\.|numpy\.)?array\()?[\[(]\s*+[{\]]")


def parse_messages(text: str) -> list[Message]:
    """The `{role, content}` messages of a cell that holds JSON, a Python repr or a NumPy repr.

    Any other text is one message from the assistant.
    """
    messages = _as_messages(_list_of_objects(text))
    return [{"role": "assistant", "content": text}] if messages is None else messages


def conversation_in(text: str) -> list[dict[str, Any]]:
    """A cell's messages whole, with their tool calls. Empty if it holds anything else."""
    messages = _list_of_objects(text) or []
    return messages if is_conversation(messages) else []


def chat_in(text: str) -> list[dict[str, Any]]:
    """The same, but only in OpenAI's chat form, in which a model's server takes it."""
    messages = conversation_in(text)
    return messages if all(map(_is_message, messages)) else []


def turns_in(cell: str, column: str) -> list[str]:
    """A user's words, from a list of them or from a conversation."""
    said = [m.get("content") for m in chat_in(cell) if m["role"].lower() == "user"]
    turns: list[Any] | None = said or list_in(cell)
    if not (turns and all(isinstance(t, str) and t for t in turns)):
        raise ArenaError(f'{column!r} holds no list of turns. Write one like ["Hello", "Go on"].')
    return turns


def conversations_among(inputs: Mapping[str, object]) -> list[dict[str, Any]]:
    """The messages of every input that is a conversation."""
    found: Iterator[Any] = (
        conversation_in(v) if isinstance(v, str) else v for v in inputs.values()
    )
    return [message for each in found if is_conversation(each) for message in each]


def answer_text(text: str) -> str:
    """All that the assistant said."""
    turns = [turn["content"] for turn in parse_messages(text) if turn["role"] == "assistant"]
    return "\n\n".join(turns)


def render_input(value: object) -> str:
    """An input as a model or a person should see it: a message list becomes a conversation."""
    if messages := _as_messages(_list_of_objects(value) if isinstance(value, str) else value):
        return "\n\n".join(f"{turn['role'].capitalize()}: {turn['content']}" for turn in messages)
    return value if isinstance(value, str) else _json(value)


def may_be_messages(text: str) -> bool:
    return bool(_LIST_START.match(text)) and "role" in text


def _list_of_objects(text: str) -> list[Any] | None:
    return list_in(text) if _LIST_START.match(text) else None


def _as_messages(value: object) -> list[Message] | None:
    if not isinstance(value, list | tuple) or not all(map(_is_message, value)):
        return None
    try:
        return [{"role": turn["role"].strip().lower(), "content": _said(turn)} for turn in value]
    except RecursionError:
        return None


def _is_message(item: object) -> bool:
    return (
        isinstance(item, dict)
        and isinstance(item.get("role"), str)
        and ("content" in item or "tool_calls" in item)
    )


def _said(message: dict[str, object]) -> str:
    content = message.get("content")
    parts = content if isinstance(content, list) else [content]
    texts = [_part_text(part) for part in (*parts, message.get("tool_calls") or None)]
    return "\n".join(filter(None, texts))


def _part_text(part: object) -> str:
    if isinstance(part, dict) and isinstance(part.get("text"), str):
        part = part["text"]
    if part is None:
        return ""
    return part if isinstance(part, str) else _json(part)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
