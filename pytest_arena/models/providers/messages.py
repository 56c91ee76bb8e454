"""Messages in OpenAI's chat form as pydantic-ai's, and its response as a `Reply`."""

from collections.abc import Iterator
from dataclasses import replace

from pydantic import TypeAdapter
from pydantic_ai import messages as ai

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.records import Json
from pytest_arena.core.text import as_text
from pytest_arena.models.reply import Reply, is_models_failure

_PARTS = TypeAdapter(list[ai.TextPart | ai.ThinkingPart | ai.ToolCallPart])


def history_of(messages: list[Json]) -> list[ai.ModelMessage]:
    history: list[ai.ModelMessage] = []
    tool_names: dict[str, str] = {}
    for message in messages:
        if message["role"] == "assistant":
            history.append(response := _response(message))
            tool_names |= {call.tool_call_id: call.tool_name for call in response.tool_calls}
        elif history and isinstance(last := history[-1], ai.ModelRequest):
            last.parts = [*last.parts, _request_part(message, tool_names)]
        else:
            history.append(ai.ModelRequest([_request_part(message, tool_names)]))
    return history


def reply_of(response: ai.ModelResponse) -> Reply:
    if refusal := (response.provider_details or {}).get("refusal"):
        return Reply(as_text(refusal), "refusal")
    text = "".join(part.content for part in response.parts if isinstance(part, ai.TextPart))
    calls = [
        {
            "id": call.tool_call_id,
            "type": "function",
            "function": {"name": call.tool_name, "arguments": as_text(call.args or {})},
        }
        for call in response.tool_calls
    ]
    return Reply(text, _finish_reason(response), calls, _state(response))


def _finish_reason(response: ai.ModelResponse) -> str:
    details = response.provider_details or {}
    own = details.get("block_reason") or details.get("finish_reason")
    if own == "refusal" or (response.finish_reason == "error" and is_models_failure(str(own))):
        return str(own)
    if response.finish_reason == "content_filter":
        return "content_filter" if own in (None, "content_filter") else f"content_filter: {own}"
    if response.finish_reason is None:  # such as Gemini's OTHER, or a reply that is only queued
        return "error" if own else ""
    is_call = response.tool_calls and response.finish_reason in ("stop", "tool_call")
    return "tool_calls" if is_call else response.finish_reason


def _state(response: ai.ModelResponse) -> Json:
    """The parts in their order, with their signatures.

    The text and the arguments stay in the message alone, where secrets are masked.
    """
    parts: list[ai.TextPart | ai.ThinkingPart | ai.ToolCallPart] = []
    for part in response.parts:
        if isinstance(part, ai.ThinkingPart):
            parts.append(part)
        elif isinstance(part, ai.TextPart):
            parts.append(replace(part, content=""))
        elif isinstance(part, ai.ToolCallPart):
            parts.append(replace(part, args=None))
    if not any(isinstance(part, ai.ThinkingPart) or part.provider_details for part in parts):
        return {}
    return {"provider": response.provider_name, "parts": _PARTS.dump_python(parts, mode="json")}


def _response(message: Json) -> ai.ModelResponse:
    text = _text(message.get("content"))
    calls = [
        ai.ToolCallPart(call["function"]["name"], call["function"].get("arguments"), call["id"])
        for call in message.get("tool_calls") or ()
    ]
    if "parts" in (state := message.get("state", {})):
        parts = list(_restored(state, text, calls))
        return ai.ModelResponse(parts, provider_name=state["provider"])
    return ai.ModelResponse([ai.TextPart(text), *calls] if text else calls)


def _restored(
    state: Json, text: str, calls: list[ai.ToolCallPart]
) -> Iterator[ai.ModelResponsePart]:
    """The parts that `_state` kept, with their text and arguments put back."""
    arguments = (call.args for call in calls)
    for part in _PARTS.validate_python(state["parts"]):
        if isinstance(part, ai.ToolCallPart):
            yield replace(part, args=next(arguments))
        elif isinstance(part, ai.ThinkingPart):
            yield part
        elif text:
            yield replace(part, content=text)
            text = ""


def _request_part(message: Json, tool_names: dict[str, str]) -> ai.ModelRequestPart:
    role, content = message["role"], message.get("content") or ""
    if role in ("system", "developer"):
        return ai.SystemPromptPart(_text(content))
    if role == "user":
        return ai.UserPromptPart(
            list(map(_content, content)) if isinstance(content, list) else _text(content)
        )
    if role != "tool":
        raise ArenaError(f"a message has the role {role!r}. Use system, user, assistant or tool.")
    if (call := message.get("tool_call_id")) not in tool_names:
        raise ArenaError("a tool's message answers no earlier call. Check its tool_call_id.")
    result = ai.ToolReturnPart(tool_names[call], _text(content), call)
    return replace(result, outcome="failed") if message.get("is_error") else result


def _content(part: Json | str) -> ai.UserContent:
    if isinstance(part, str) or part.get("type") != "image_url":
        return _text([part])
    image = part["image_url"]
    url = image["url"] if isinstance(image, dict) else image
    return ai.BinaryContent.from_data_uri(url) if url.startswith("data:") else ai.ImageUrl(url)


def _text(content: object) -> str:
    if not isinstance(content, list):
        return as_text(content or "")
    for part in content:
        if isinstance(part, dict) and "text" not in part:
            raise ArenaError(
                f"a message's part of type {part.get('type')!r} cannot be sent. Remove it."
            )
    return "".join(as_text(part["text"] if isinstance(part, dict) else part) for part in content)
