"""Each provider's API on loopback. A request that its SDK's own types do not allow gets a 418."""

import json
import threading
from collections.abc import Iterable
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from pydantic import ConfigDict, TypeAdapter

SIGNATURE = "c2lnbmVk"


@cache
def _adapter(typed_dict):
    return TypeAdapter(list[typed_dict], config=ConfigDict(extra="forbid"))


def _walk(value):
    """pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        for item in value.values() if isinstance(value, dict) else value:
            _walk(item)


class Responses:
    """Each reply has 1,000 input tokens, 600 of them cached, and 100 output tokens."""

    name, model, path = "openai-responses", "gpt-4o", "/responses"
    key = ("OPENAI_API_KEY", "authorization", "Bearer {}")
    thinker = "gpt-5"
    cost = (400 * 2.5 + 600 * 1.25 + 100 * 10) / 1e6

    def check(self, body):
        from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

        _walk(_adapter(ResponseCreateParamsNonStreaming).validate_python([body]))

    def reply(self, text="", finish="stop", call=None):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output = [{"type": "message", "id": "msg_1", "role": "assistant", "content": content}]
        if finish == "refused":
            output[0]["content"], finish = [{"type": "refusal", "refusal": text}], "stop"
        if call:
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            output = [
                {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE},
                {"type": "function_call", "id": "fc_1", "call_id": "call_1", **function},
            ]
        usage = {
            "input_tokens": 1000,
            "input_tokens_details": {"cached_tokens": 600},
            "output_tokens": 100,
            "output_tokens_details": {"reasoning_tokens": 70},
            "total_tokens": 1100,
        }
        ending = {
            "stop": {"status": "completed"},
            "length": {"incomplete_details": {"reason": "max_output_tokens"}},
            "filtered": {"incomplete_details": {"reason": "content_filter"}},
            "failed": {"status": "failed", "error": {"code": "server_error", "message": "Oops"}},
        }[finish]
        about = {"id": "resp_1", "object": "response", "created_at": 1, "model": self.model}
        return about | {"status": "incomplete", "output": output, "usage": usage} | ending


class Chat:
    name, model, path = "openai", "gpt-4o", "/chat/completions"
    key = Responses.key
    thinker = "gpt-5"
    cost = Responses.cost

    def check(self, body):
        from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

        _walk(_adapter(CompletionCreateParamsNonStreaming).validate_python([body]))

    def reply(self, text="", finish="stop", call=None):
        message = {"role": "assistant", "content": text}
        if finish == "refused":
            message, finish = message | {"content": None, "refusal": text}, "stop"
        if call:
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
        reason = {"filtered": "content_filter", "failed": "error"}.get(finish, finish)
        usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
        return {
            "id": "c1",
            "object": "chat.completion",
            "created": 1,
            "model": self.model,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": usage | {"prompt_tokens_details": {"cached_tokens": 600}},
        }


class Azure(Chat):
    name, path = "azure", "/openai/v1/chat/completions"
    key = ("AZURE_OPENAI_API_KEY", "api-key", "{}")


class Anthropic:
    name, model, path = "anthropic", "claude-sonnet-4-5", "/v1/messages"
    key = ("ANTHROPIC_API_KEY", "authorization", "Bearer {}")
    thinker = model
    cost = (100 * 3 + 300 * 3.75 + 600 * 0.3 + 100 * 15) / 1e6

    def check(self, body):
        from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

        # The SDK has no field for the temperature, which only the API's first version takes.
        typed = {key: value for key, value in body.items() if key not in ("temperature", "stream")}
        _walk(_adapter(MessageCreateParamsNonStreaming).validate_python([typed]))

    def reply(self, text="", finish="stop", call=None):
        content = [{"type": "text", "text": text}]
        if call:
            content = [
                {"type": "thinking", "thinking": "Hm.", "signature": SIGNATURE},
                {"type": "tool_use", "id": "call_1", "name": call[0], "input": call[1]},
            ]
        reasons = {"length": "max_tokens", "filtered": "refusal", "failed": "pause_turn"}
        reasons |= {"refused": "refusal", "malformed": "schema_enforcement_failed"}
        cached = {"cache_creation_input_tokens": 300, "cache_read_input_tokens": 600}
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": content,
            "stop_reason": reasons.get(finish, "tool_use" if call else "end_turn"),
            "usage": {"input_tokens": 100, "output_tokens": 100, **cached},
        }

    def events(self, message):
        """A message as it is streamed."""
        usage = message["usage"]
        start = message | {
            "content": [],
            "stop_reason": None,
            "usage": usage | {"output_tokens": 1},
        }
        yield {"type": "message_start", "message": start}
        for index, block in enumerate(message["content"]):
            if block["type"] == "tool_use":
                blank = {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
            else:
                blank = {key: "" for key in block if key != "type"}
                deltas = [{"type": f"{key}_delta", key: block[key]} for key in blank]
            yield {"type": "content_block_start", "index": index, "content_block": block | blank}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": message["stop_reason"]}
        written = {"input_tokens": None, "output_tokens": usage["output_tokens"]}
        yield {"type": "message_delta", "delta": ending, "usage": written}
        yield {"type": "message_stop"}


def stream_of(events):
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return 200, text, {"content-type": "text/event-stream"}


class Google:
    name, model = "google", "gemini-2.5-flash"
    path = f"/v1beta/models/{model}:generateContent"
    key = ("GOOGLE_API_KEY", "x-goog-api-key", "{}")
    thinker = model
    cost = (400 * 0.3 + 600 * 0.03 + 100 * 2.5) / 1e6

    def check(self, body):
        from google.genai import types

        rest = {k: v for k, v in body.items() if k not in ("contents", "generationConfig")}
        types.GenerateContentConfig.model_validate(rest)
        types.GenerationConfig.model_validate(body.get("generationConfig", {}))
        for content in body["contents"]:
            types.Content.model_validate(content)

    def reply(self, text="", finish="stop", call=None):
        part = {"text": text}
        if call:
            function = {"name": call[0], "args": call[1]}
            part = {"functionCall": function, "thoughtSignature": SIGNATURE}
        reasons = {"length": "MAX_TOKENS", "filtered": "SPII", "failed": "OTHER"}
        reasons |= {"refused": "SAFETY", "malformed": "MALFORMED_FUNCTION_CALL"}
        content = {"role": "model", "parts": [part]}
        written = {"candidatesTokenCount": 30, "thoughtsTokenCount": 70}
        return {
            "candidates": [{"content": content, "finishReason": reasons.get(finish, "STOP")}],
            "usageMetadata": {"promptTokenCount": 1000, "cachedContentTokenCount": 600, **written},
        }


class Bedrock:
    name, model = "bedrock", "global.anthropic.claude-sonnet-4-5-20250929-v1:0"
    path = f"/model/{model.replace(':', '%3A')}/converse"
    key = ("AWS_BEARER_TOKEN_BEDROCK", "authorization", "Bearer {}")
    thinker = model
    cost = Anthropic.cost

    def check(self, body):
        from botocore.validate import validate_parameters

        validate_parameters(body | {"modelId": self.model}, _converse())

    def reply(self, text="", finish="stop", call=None):
        content = [{"text": text}]
        if call:
            content = [
                {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": SIGNATURE}}},
                {"toolUse": {"toolUseId": "call_1", "name": call[0], "input": call[1]}},
            ]
        reasons = {
            "length": "max_tokens",
            "filtered": "guardrail_intervened",
            "refused": "content_filtered",
            "malformed": "malformed_tool_use",
            "failed": "for_no_known_reason",
        }
        cached = {"cacheWriteInputTokens": 300, "cacheReadInputTokens": 600}
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": reasons.get(finish, "tool_use" if call else "end_turn"),
            "usage": {"inputTokens": 100, "outputTokens": 100, "totalTokens": 1100, **cached},
        }


@cache
def _converse():
    from botocore.session import Session

    return Session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape


VENDORS = (Chat, Responses, Azure, Anthropic, Google, Bedrock)


def case(vendor, *values):
    """All but chat completions need the extra `providers`."""
    marks = [] if issubclass(vendor, Chat) else [pytest.mark.engine]
    return pytest.param(vendor, *values, marks=marks, id=vendor.name)


def on(*vendors):
    return pytest.mark.parametrize("mock", list(map(case, vendors)), indirect=True)


def named(mock):
    return {"provider": mock.vendor.name, "model": mock.vendor.model, "base_url": mock.url}


class ProviderServer(ThreadingHTTPServer):
    """Answers with `respond(request)`: a body, or a status, a body and headers."""

    request_queue_size = 1024

    def __init__(self, vendor):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.vendor, self.url = vendor, f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answers()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def answers(self, *responses):
        """Give these in turn, and then say yes."""
        waiting, usual = list(responses), self.vendor.reply('{"answer": "yes"}')
        self.respond = lambda request: waiting.pop(0) if waiting else usual

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # a client that gave up


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        request = SimpleNamespace(path=self.path, headers=self.headers, text=text)
        self.server.requests.append(request)
        try:
            self.server.vendor.check(json.loads(text))
        except Exception as error:
            response = 418, {"message": str(error)}, {}
        else:
            response = self.server.respond(request)
            if isinstance(response, dict) and json.loads(text).get("stream"):
                response = stream_of(self.server.vendor.events(response))
        status, body, headers = response if isinstance(response, tuple) else (200, response, {})
        payload = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        usual = {"content-type": "application/json", "content-length": str(len(payload))}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_PUT = do_POST  # noqa: N815

    def log_message(self, *args):
        pass
