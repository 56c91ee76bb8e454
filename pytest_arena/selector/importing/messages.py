"""A trace's messages in the form of Chat Completions, whichever agent wrote them."""

from collections.abc import Iterator

from pytest_arena.core.records import Json
from pytest_arena.core.text import as_text
from pytest_arena.core.traces import Message, tool_calls_in
from pytest_arena.selector.fixtures import Source
from pytest_arena.selector.importing.json_values import parsed

#: Where an object may hold its messages.
MESSAGE_KEYS = ("messages", "history", "traj", "conversation")
ROLES: dict[str, Source] = {"user": "user", "human": "user"}
ROLES |= dict.fromkeys(("assistant", "agent", "ai", "model"), "agent")
#: The items of the Responses API that have no role.
_RESPONSE_ITEMS = ("function_call", "function_call_output", "reasoning")


def is_message(value: object) -> bool:
    return isinstance(value, dict) and (
        isinstance(value.get("role"), str)
        or value.get("type") in _RESPONSE_ITEMS
        or value.get("object") == "response"
    )


def messages_of(document: Json) -> list[Message]:
    """Empty if the document is no trace."""
    listed = (message for message in _listed(document) if not message.get("is_demo"))
    messages = [chat for message in listed for chat in _as_chat(message)]
    steps = document.get("trajectory")
    if isinstance(steps, list) and (steps := [s for s in steps if _is_swe_agent_step(s)]):
        return [*opening_of(messages), *map(_as_message, steps)]
    return messages


def _listed(document: Json) -> list[Message]:
    for key in MESSAGE_KEYS:
        listed = parsed(document.get(key))
        if isinstance(listed, list) and (messages := list(filter(is_message, listed))):
            return messages
    return []


def opening_of(messages: list[Message]) -> list[Message]:
    """Up to the user's first words and whatever follows them at once. A greeting may come first."""
    has_asked = False
    for position, message in enumerate(messages):
        role = ROLES.get(message["role"])
        if role == "agent" and (has_asked or tool_calls_in([message])):
            return messages[:position]
        if role == "user":
            has_asked = True
    return messages


def _is_swe_agent_step(step: object) -> bool:
    return isinstance(step, dict) and "action" in step and "observation" in step


def _as_message(step: Json) -> Message:
    call = shell_call(as_text(step["action"]), step["observation"])
    return {"role": "assistant", "content": step.get("thought"), "tool_calls": [call]}


def shell_call(command: str, result: object) -> Json:
    return {"name": "bash", "arguments": {"command": command.strip()}, "result": result}


def _as_chat(message: Message) -> Iterator[Message]:
    """The Responses API's items, and older forms of a call, as Chat Completions has them."""
    kind = message.get("type")
    if message.get("object") == "response":
        items = [new for old in filter(is_message, message["output"]) for new in _as_chat(old)]
        calls = [call for item in items for call in item.get("tool_calls", ())]
        yield {"role": "assistant", "content": "\n".join(map(text_of, items)), "tool_calls": calls}
    elif kind == "function_call":
        yield {"role": "assistant", "tool_calls": [message | {"id": message.get("call_id")}]}
    elif kind == "function_call_output" or message.get("role") == "function":
        content = message.get("output", message.get("content"))
        yield {"role": "tool", "tool_call_id": message.get("call_id"), "content": content}
    elif kind != "reasoning":
        chat = message | {"role": message["role"].strip().lower()}
        if call := message.get("function_call"):
            chat["tool_calls"] = [call]
        if ids := message.get("tool_call_ids"):
            chat["tool_call_id"] = ids[0]
        yield chat


def text_of(message: Message) -> str:
    """Its words alone: no images, thinking, calls or results."""
    content = message.get("content")
    if not isinstance(content, list):
        return as_text(content)
    parts = (part.get("text") if isinstance(part, dict) else part for part in content)
    return "\n".join(filter(None, map(as_text, parts)))
