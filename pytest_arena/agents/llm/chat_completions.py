"""OpenAI's chat completions, which most other servers speak too."""

import json
import os
from typing import Any
from urllib.parse import parse_qsl

import httpx2
import openai

from pytest_arena.agents.llm.reply import Reply
from pytest_arena.agents.prices import Tokens
from pytest_arena.agents.retries import ServerFault
from pytest_arena.agents.secrets import key_of, public_url
from pytest_arena.agents.threads import AgentTimeout
from pytest_arena.agents.usage import read_tokens
from pytest_arena.errors import Unavailable
from pytest_arena.records import Json
from pytest_arena.settings import ModelSettings
from pytest_arena.text import as_text, one_line

_USUAL_TIMEOUT = 600.0


class ChatCompletions:
    def __init__(self, settings: ModelSettings) -> None:
        url = settings.base_url or os.environ.get("OPENAI_BASE_URL") or ""
        if not (key := key_of(settings)) and not url:
            raise Unavailable(
                f"{settings.model} needs a key. Set {settings.api_key_env}, or name a server "
                "that needs none with --arena-base-url."
            )
        url, _, query = url.partition("?")  # the client would put its path after the query
        self._openai = openai.OpenAI(
            api_key=key or "none",
            base_url=url or None,
            default_query=dict(parse_qsl(query, keep_blank_values=True)),
            max_retries=0,
        )
        self.url = str(public_url(str(self._openai.base_url)))

    def send(self, request: Json, timeout: float | None) -> tuple[Reply, Tokens | None]:
        seconds = _USUAL_TIMEOUT if timeout is None else timeout + 1  # only to close the connection
        request = request | {"messages": list(map(_on_the_wire, request["messages"]))}
        try:
            # As text: the client's own types would make a blank reply of an error with status 200.
            response = self._openai.post(
                "/chat/completions",
                body=request,
                cast_to=httpx2.Response,
                options={"timeout": seconds},
            )
        except openai.APIStatusError as error:
            response = error.response
            raise ServerFault(response.text, response.status_code, response.headers) from None
        except openai.APIConnectionError as error:
            kind = type(error.__cause__).__name__
            if kind == "ReadTimeout":
                raise AgentTimeout(timeout or seconds) from None
            said = f"{error} {error.__cause__ or ''}"
            raise ServerFault(said, is_unreachable=kind.startswith("Connect")) from error
        return _read(response.text, response.headers)

    def close(self) -> None:
        self._openai.close()


def _on_the_wire(message: Json) -> Json:
    own = {key: value for key, value in message.items() if key not in ("is_error", "state")}
    return {**own, **message.get("state", {})}


def _read(text: str, headers: httpx2.Headers) -> tuple[Reply, Tokens | None]:
    body: Any = None
    try:
        body = json.loads(text)
        choice = body["choices"][0]
        finish = "error" if choice.get("error") else choice.get("finish_reason")
        message = choice["message"] if finish == "stop" else choice.get("message") or {}
        content = message.get("content") or message.get("refusal") or ""
        if isinstance(content, list):  # some servers send it in parts
            content = "".join(part.get("text", "") for part in content if isinstance(part, dict))
        calls = [_tool_call(call, n) for n, call in enumerate(message.get("tool_calls") or ())]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        error = body.get("error") if isinstance(body, dict) else None
        is_limit = isinstance(error, dict) and error.get("code") in (429, "429")
        said = f"the server's reply holds no message: {one_line(text, 2_000) or 'it is empty'}"
        if not is_limit and (tokens := read_tokens(body, headers)):  # it is paid for all the same
            return Reply(said, "error"), tokens
        raise ServerFault(said, 429 if is_limit else None) from None
    if finish == "error":
        content = as_text(choice.get("error"))
    # DeepSeek and OpenRouter refuse a tool's result without the reasoning that led to the call.
    kept = ("reasoning_content", "reasoning_details") if calls else ()
    state = {key: message[key] for key in kept if message.get(key)}
    return Reply(str(content), str(finish), calls, state), read_tokens(body, headers)


def _tool_call(call: Json, position: int) -> Json:
    """Some servers give no id, or the arguments as an object."""
    arguments = call["function"].get("arguments") or "{}"
    function = {"name": as_text(call["function"]["name"]), "arguments": as_text(arguments)}
    signed = {key: call[key] for key in ("extra_content",) if key in call}  # by Gemini
    return {
        "id": call.get("id") or f"call_{position}",
        "type": "function",
        "function": function,
    } | signed
