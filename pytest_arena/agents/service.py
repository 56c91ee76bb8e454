"""An agent that is a web service."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any
from urllib.parse import quote

import httpx2

from pytest_arena.agents.service_replies import NotTheAnswer, answer_in
from pytest_arena.agents.service_streams import EVENT_STREAM, LAST_EVENT
from pytest_arena.agents.templates import fault_in, fill
from pytest_arena.core.errors import ArenaError, Crowded, RunStopped, Unavailable, is_out_of_files
from pytest_arena.core.masking import VARIABLE
from pytest_arena.core.protocols import Inputs
from pytest_arena.core.records import Answer
from pytest_arena.core.settings import HttpSettings
from pytest_arena.core.text import as_text, one_line
from pytest_arena.metering.meter import Ask, Meter
from pytest_arena.models import connections
from pytest_arena.models.retries import MAX_REPLY_BYTES, NoAnswer, Retries, ServerFault
from pytest_arena.models.secrets import public_url
from pytest_arena.usercode.context import TrialContext
from pytest_arena.usercode.threads import AgentTimeout

_MAX_REDIRECTS = 5
#: The other statuses of success say that the answer is not here, or not all of it.
_ANSWERED = (200, 201, 203)
_ACCEPTED = "the service only accepted the request. Name a url that waits for the answer"
#: A gateway gave up waiting, while the service behind it may have gone on.
_GATEWAY_TIMEOUTS = (504, 524)
_SEE_OTHER = 303
_LOGIN = re.compile(r"(?<![a-z])(?:(?:log|sign)[-_]?[io]n|o?auth\w*|sso)(?![a-z])", re.IGNORECASE)
#: How much of a stream's end is searched for its last event.
_TAIL_BYTES = 2000


class _Unrepeatable(ServerFault):
    """The service has done the work, or may have. To ask again would do it twice."""

    may_pass = False


class HttpAgent:
    #: It has one only while it has set a cookie, which each answer says.
    has_memory = False

    def __init__(self, service: HttpSettings, max_retries: int) -> None:
        self._service = service
        self._headers = {k: _header(k, value) for k, value in (service.headers or {}).items()}
        # A kept connection may close just as it is used, and nobody could tell whether the request
        # had arrived.
        self._transport = connections.open_transport(
            httpx2.HTTPTransport, service.url, keep_alive=False
        )
        self._retries = Retries(str(public_url(service.url)), max_retries, _diagnose)

    def start(self, context: TrialContext) -> Ask:
        # A client is a cookie jar, so each trial has its own.
        timeouts = connections.timeouts(context.timeout)
        client = httpx2.Client(transport=self._transport, headers=self._headers, timeout=timeouts)
        seconds = context.timeout or connections.REPLY_SECONDS

        def ask(inputs: Inputs, meter: Meter) -> Answer:
            request = self._request(client, inputs, context)
            answer = self._retries.call(lambda: self._send(client, request, seconds), meter)
            answer.has_session = bool(client.cookies)
            return answer

        return ask

    def close(self) -> None:
        self._transport.close()

    def _request(
        self, client: httpx2.Client, inputs: Inputs, context: TrialContext
    ) -> httpx2.Request:
        service, known = self._service, {"domain": context.domain, **inputs}
        if fault := template_fault(service, known):
            raise RunStopped(fault)
        # A dot too, or a cell could step out of the path.
        url = fill(service.url, known, lambda n: quote(as_text(known[n]), "").replace(".", "%2E"))
        body = dict(inputs) if service.body is None else _filled(service.body, known)
        if service.method == "GET":
            address = httpx2.URL(url).copy_merge_params({k: as_text(v) for k, v in body.items()})
            return client.build_request("GET", address)
        return client.build_request(service.method, url, json=body)

    def _send(self, client: httpx2.Client, first: httpx2.Request, seconds: float) -> Answer:
        request, is_done, deadline = first, False, time.monotonic() + seconds
        try:
            for _ in range(_MAX_REDIRECTS):
                response, text = _exchange(client, request, deadline)
                if not (moved := response.next_request):
                    break
                if why := self._why_not_followed(first, response, moved):
                    said = f"it redirects to {public_url(str(moved.url))}{why}"
                    raise ServerFault(said, response.status_code)
                # Such a redirect leads to the result of work that is done.
                is_done |= response.status_code == _SEE_OTHER or moved.method != request.method
                request = moved
        except httpx2.ReadTimeout:
            raise AgentTimeout(seconds) from None
        except httpx2.RequestError as error:
            said = f"{type(error).__name__}: {error}"
            if is_done or not isinstance(error, connections.UNREACHABLE):
                raise _Unrepeatable(f"the reply broke off ({said})") from None
            if is_out_of_files(error):
                raise Crowded("the process may open no more files (see ulimit -n)") from None
            raise ServerFault(said, is_unreachable=True) from None
        status = response.status_code
        if response.next_request:
            raise ServerFault(f"it redirects {_MAX_REDIRECTS} times or more", status)
        if not response.is_success:
            kind = _Unrepeatable if is_done or status in _GATEWAY_TIMEOUTS else ServerFault
            raise kind(text, status, response.headers)
        return self._answer(response, text)

    def _why_not_followed(
        self, first: httpx2.Request, response: httpx2.Response, moved: httpx2.Request
    ) -> str | None:
        """The end of a sentence about the redirect."""
        if _LOGIN.search(moved.url.path) and not _LOGIN.search(first.url.path):
            return ", which is where one logs in. Check the agent's headers"
        if (moved.url.scheme, moved.url.netloc) != (first.url.scheme, first.url.netloc):
            return ". Name that url, if you trust it"  # any header may be a key
        drops_question = moved.method != first.method or (first.url.query and not moved.url.query)
        if drops_question and response.status_code != _SEE_OTHER and not self._service.answer:
            return ", without the question. Name that url, or have the service use the status 303"
        return None

    def _answer(self, response: httpx2.Response, text: str) -> Answer:
        status = response.status_code
        if status not in _ANSWERED:
            what = _ACCEPTED if status == 202 else "this status comes with no whole answer"
            raise _Unrepeatable(f"{what}: {one_line(text, 300)}".removesuffix(": "), status)
        if "x-vercel-ai-data-stream" in response.headers:
            said = "the reply is in the AI SDK's old stream format. Have it send text or events"
            raise _Unrepeatable(said, status)
        try:
            return answer_in(text, _media_type(response), self._service)
        except NotTheAnswer as error:
            raise _Unrepeatable(str(error), status) from None


def _exchange(
    client: httpx2.Client, request: httpx2.Request, deadline: float
) -> tuple[httpx2.Response, str]:
    _set_cookies(client, request)
    with closing(client.send(request, stream=True)) as response:
        content, has_events = bytearray(), _media_type(response) == EVENT_STREAM
        for chunk in response.iter_bytes():
            content += chunk
            if len(content) > MAX_REPLY_BYTES:
                raise NoAnswer(f"the reply is larger than {MAX_REPLY_BYTES >> 20} MiB")
            if time.monotonic() > deadline:
                raise httpx2.ReadTimeout("the reply goes on and on")
            if has_events and LAST_EVENT.search(content, max(0, len(content) - _TAIL_BYTES)):
                break
    return response, content.decode(response.encoding or "utf-8", "replace").lstrip("\ufeff")


def _set_cookies(client: httpx2.Client, request: httpx2.Request) -> None:
    """Those of the agent's `Cookie` header and the trial's. The client would send only one kind."""
    request.headers.pop("cookie", None)
    client.cookies.set_cookie_header(request)
    if given := client.headers.get("cookie"):
        pairs = map(str.strip, f"{given};{request.headers.get('cookie', '')}".split(";"))
        by_name = {pair.partition("=")[0]: pair for pair in pairs if pair}
        request.headers["cookie"] = "; ".join(by_name.values())


def _media_type(response: httpx2.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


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
