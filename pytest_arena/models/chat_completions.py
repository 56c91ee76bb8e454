"""OpenAI's chat completions, which most other servers speak too."""

import json
from typing import Any
from urllib.parse import parse_qsl

import httpx2
import openai

from pytest_arena.core.records import Json
from pytest_arena.core.text import as_text, one_line
from pytest_arena.metering.prices import Tokens
from pytest_arena.metering.usage import read_tokens
from pytest_arena.models.addresses import Address
from pytest_arena.models.connections import REPLY_SECONDS, UNREACHABLE, open_transport, timeouts
from pytest_arena.models.reply import Reply, is_models_failure
from pytest_arena.models.retries import ServerFault
from pytest_arena.models.secrets import public_url
from pytest_arena.usercode.threads import AgentTimeout

#: Where servers put a reply's reasoning or its signature. Each gets back what it gave.
_REASONING = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")


class ChatCompletions:
    def __init__(self, address: Address) -> None:
        transport = open_transport(httpx2.HTTPTransport, address.url)
        # On the way to another host, httpx2 takes the key out of Authorization alone.
        http = httpx2.Client(transport=transport, follow_redirects=not address.key_headers)
        self._openai = openai.OpenAI(
            api_key=address.key,
            base_url=address.url,
            default_query=dict(parse_qsl(address.query, keep_blank_values=True)),
            default_headers=address.headers,
            max_retries=0,
            http_client=http,
        )
        self.url = str(public_url(str(self._openai.base_url)))
        self.cautions: list[str] = []

    def send(self, request: Json, timeout: float | None) -> tuple[Reply, Tokens | None]:
        body = request | {"messages": list(map(_on_the_wire, request["messages"]))}
        try:
            # As text: the client's own types would make a blank reply of an error with status 200.
            response = self._openai.post(
                "/chat/completions",
                body=body,
                cast_to=httpx2.Response,
                options={"timeout": timeouts(timeout)},
            )
        except openai.APIStatusError as error:
            response, said = error.response, error.response.text
            if location := response.headers.get("location"):
                said = f"it points to {public_url(location)}"
            raise ServerFault(said, response.status_code, response.headers) from None
        except openai.APIConnectionError as error:
            if isinstance(cause := error.__cause__, httpx2.ReadTimeout):
                raise AgentTimeout(timeout or REPLY_SECONDS) from None
            said = f"{type(cause).__name__}: {cause}"
            raise ServerFault(said, is_unreachable=isinstance(cause, UNREACHABLE)) from error
        return _read(response.text, response.headers)

    def takes_schema(self, request: Json) -> bool:
        return True

    def close(self) -> None:
        self._openai.close()


def _on_the_wire(message: Json) -> Json:
    state = message.get("state", {})
    sent = {key: value for key, value in message.items() if key not in ("is_error", "state")}
    if thoughts := state.get("thinking"):
        said = [{"type": "text", "text": sent["content"]}] if sent["content"] else []
        sent["content"] = [*thoughts, *said]
    return sent | {key: state[key] for key in _REASONING if key in state}


def _read(text: str, headers: httpx2.Headers) -> tuple[Reply, Tokens | None]:
    body: Any = None
    try:
        body = json.loads(text)
        reply = _reply_in(body["choices"][0])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        error = body.get("error") if isinstance(body, dict) else None
        is_limit = isinstance(error, dict) and error.get("code") in (429, "429")
        said = f"the server's reply holds no message: {one_line(text, 2_000) or 'it is empty'}"
        if not is_limit and (tokens := read_tokens(body, headers)):  # it is paid for all the same
            return Reply(said, "error"), tokens
        raise ServerFault(said, 429 if is_limit else None) from None
    return reply, read_tokens(body, headers)


def _reply_in(choice: Json) -> Reply:
    finish = "error" if choice.get("error") else str(choice.get("finish_reason"))
    if is_models_failure(native := str(choice.get("native_finish_reason"))):  # OpenRouter's
        finish = native
    if finish == "error":
        return Reply(as_text(choice.get("error")), finish)
    message = choice["message"] if finish == "stop" else choice.get("message") or {}
    content = message.get("content") or ""
    given = content if isinstance(content, list) else [{"text": str(content)}]
    parts = [part for part in given if isinstance(part, dict)]
    if refusal := "".join(each.get("refusal") or "" for each in [message, *parts]):
        return Reply(refusal, "refusal")
    calls = [_tool_call(call, n) for n, call in enumerate(message.get("tool_calls") or ())]
    state = {key: message[key] for key in _REASONING if message.get(key) is not None}
    if thoughts := [part for part in parts if part.get("type") == "thinking"]:  # Mistral's
        state["thinking"] = thoughts
    return Reply("".join(part.get("text", "") for part in parts), finish, calls, state)


def _tool_call(call: Json, position: int) -> Json:
    """Some servers give no id, or the arguments as an object."""
    arguments = call["function"].get("arguments") or "{}"
    function = {"name": as_text(call["function"].get("name")), "arguments": as_text(arguments)}
    signed = {key: call[key] for key in ("extra_content",) if key in call}  # by Gemini
    return {
        "id": call.get("id") or f"call_{position}",
        "type": "function",
        "function": function,
    } | signed
