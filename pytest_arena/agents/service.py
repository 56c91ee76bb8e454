"""An agent that is a web service."""

import json
import os
import re
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import httpx2

from pytest_arena.agents.context import TrialContext
from pytest_arena.agents.meter import Ask, Meter
from pytest_arena.agents.retries import MAX_REPLY_BYTES, NoAnswer, Retries, ServerFault
from pytest_arena.agents.secrets import VARIABLE, public_url
from pytest_arena.agents.templates import fault_in, fill
from pytest_arena.agents.threads import AgentTimeout
from pytest_arena.agents.usage import read_tokens, report_usage
from pytest_arena.domains.base import Inputs
from pytest_arena.errors import ArenaError, Crowded, RunStopped, Unavailable, is_out_of_files
from pytest_arena.records import Answer
from pytest_arena.scorers.keys import compile_path
from pytest_arena.settings import HttpSettings
from pytest_arena.text import as_text, one_line

_MAX_REDIRECTS = 5
#: A reply that has an error, and no key besides these, is no answer.
_OF_AN_ERROR = {"error", "message", "detail", "code", "status", "type", "ok", "success", "usage"}


class HttpAgent:
    has_memory = False

    def __init__(self, service: HttpSettings, max_retries: int) -> None:
        self._service = service
        headers = {name: _header(name, value) for name, value in (service.headers or {}).items()}
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
        self._client = httpx2.Client(headers=headers, limits=limits)
        self._retries = Retries(str(public_url(service.url)), max_retries, _diagnose)

    def start(self, context: TrialContext) -> Ask:
        def ask(inputs: Inputs, meter: Meter) -> Answer:
            request = self._request(inputs, context)
            return self._retries.call(lambda: self._send(request, context.timeout), meter)

        return ask

    def close(self) -> None:
        self._client.close()

    def _request(self, inputs: Inputs, context: TrialContext) -> httpx2.Request:
        service, known = self._service, {"domain": context.domain, **inputs}
        if fault := template_fault(service, known):
            raise RunStopped(fault)
        # A dot too, or a cell could step out of the path.
        url = fill(service.url, known, lambda n: quote(as_text(known[n]), "").replace(".", "%2E"))
        body = dict(inputs) if service.body is None else _filled(service.body, known)
        timeout = None if context.timeout is None else context.timeout + 1
        if service.method == "GET":
            address = httpx2.URL(url).copy_merge_params({k: as_text(v) for k, v in body.items()})
            return self._client.build_request("GET", address, timeout=timeout)
        return self._client.build_request(service.method, url, json=body, timeout=timeout)

    def _send(self, request: httpx2.Request, timeout: float | None) -> Answer:
        try:
            response, text = self._exchange(request, timeout)
        except httpx2.RequestError as error:
            if is_out_of_files(error):
                raise Crowded("the process may open no more files (see ulimit -n)") from None
            is_unreachable = isinstance(error, httpx2.ConnectError)
            said = f"{type(error).__name__}: {error}"
            raise ServerFault(said, is_unreachable=is_unreachable) from None
        if not response.is_success:
            if moved := response.next_request:
                text = (
                    f"it redirects to {public_url(str(moved.url))}. Name that url, if you trust it"
                )
            raise ServerFault(text, response.status_code, response.headers)
        if not text:
            raise ServerFault("the reply is empty")
        return self._answer(text, "json" in response.headers.get("content-type", ""))

    def _exchange(
        self, request: httpx2.Request, timeout: float | None
    ) -> tuple[httpx2.Response, str]:
        """Only a redirect within the same server is followed, since any header may be a key."""
        started, home = time.monotonic(), (request.url.scheme, request.url.netloc)
        for _ in range(_MAX_REDIRECTS):
            response, content = self._client.send(request, stream=True), bytearray()
            try:
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        raise NoAnswer(f"the reply is larger than {MAX_REPLY_BYTES >> 20} MiB")
                    if timeout and time.monotonic() > started + timeout:
                        raise AgentTimeout(timeout)
            finally:
                response.close()
            moved = response.next_request
            if not moved or (moved.url.scheme, moved.url.netloc) != home:
                break
            request = moved
        return response, content.decode(response.encoding or "utf-8", "replace").lstrip("\ufeff")

    def _answer(self, text: str, is_json: bool) -> Answer:
        service = self._service
        if not (is_json or service.answer or service.messages):
            return Answer(text)
        try:
            reply = json.loads(text)
        except (ValueError, RecursionError):
            raise ServerFault(f"the reply is not JSON: {one_line(text, 300)}") from None
        if read_tokens(reply):
            report_usage(reply)
        paths = (service.answer or "@", service.messages or "`[]`")
        output, messages = (compile_path(path).search(reply) for path in paths)
        answer = Answer(output, messages or [])
        has_error = isinstance(reply, dict) and reply.get("error")
        is_empty = output in ("", [], {}) and not answer.tool_calls
        if has_error and (is_empty if service.answer else reply.keys() <= _OF_AN_ERROR):
            raise ServerFault(f"the reply is an error: {one_line(text, 300)}")
        if messages is None or (output is None and not answer.tool_calls):
            said = f"the reply has nothing at `{paths[messages is None]}`: {one_line(text, 300)}"
            raise ServerFault(said, None if has_error else 200)
        return answer


def template_fault(service: HttpSettings, inputs: Inputs) -> str | None:
    for key in ("url", "body"):
        for template in _texts_in(getattr(service, key)):
            if fault := fault_in(template, inputs):
                return f"the agent's {key} {fault}"
    return None


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for member in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        yield from _texts_in(member)


def _filled(value: Any, inputs: Inputs) -> Any:
    """Only texts are filled in, so no cell can change the body's structure."""
    if isinstance(value, dict):
        return {key: _filled(member, inputs) for key, member in value.items()}
    if isinstance(value, list):
        return [_filled(member, inputs) for member in value]
    return (
        fill(value, inputs, lambda name: as_text(inputs[name])) if isinstance(value, str) else value
    )


def _header(name: str, template: str) -> str:
    for variable in VARIABLE.findall(template):
        if not os.environ.get(variable, "").strip():
            raise Unavailable(f"the agent's header {name} needs the variable {variable}. Set it.")
    value = VARIABLE.sub(lambda found: os.environ[found[1]].strip(), template).strip()
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ArenaError(f"{name!r} cannot be a header's name. Write it as in X-Api-Key.")
    if not (value.isascii() and value.isprintable()):
        raise ArenaError(f"the agent's header {name!r} may hold only printable ASCII. Check it.")
    return value


def _diagnose(fault: ServerFault) -> str | None:
    return "the service refused the key. Check the agent's headers" if fault.status == 401 else None
