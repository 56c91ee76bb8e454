"""What a call really sent and got. The libraries reword errors, and leave out parts of requests."""

import json
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field

import httpx2

from pytest_arena.core.records import Json
from pytest_arena.models.addresses import Address
from pytest_arena.models.connections import open_transport, timeouts


@dataclass
class Exchange:
    #: The suite's own.
    timeout: float | None = None
    #: The request is only made up, and never leaves.
    is_rehearsal: bool = False
    sent: bytes | None = None
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    text: str = ""
    #: Every response with status 200. Google's SDK fetches a long reply in several, each billed.
    answers: list[Json] = field(default_factory=list)

    def note_request(self, body: bytes) -> None:
        self.sent, self.status = body, None
        if self.is_rehearsal:
            raise InterruptedError

    def note_response(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        self.status, self.text = status, body.decode(errors="replace")
        self.headers = {name.lower(): value for name, value in headers.items()}
        if status == 200:
            self.answers.append(self.body())

    @property
    def is_stream(self) -> bool:
        return self.headers.get("content-type", "").startswith("text/event-stream")

    def body(self) -> Json:
        """Of Anthropic's stream of events, this has only the usage and any error."""
        if not self.is_stream:
            return _object_in(self.text)
        whole: Json = {}
        for line in self.text.split("\n"):
            event = _object_in(line.removeprefix("data:")) if line.startswith("data:") else {}
            if usage := event.get("message", event).get("usage"):
                counts = {name: count for name, count in usage.items() if count is not None}
                whole["usage"] = whole.get("usage", {}) | counts
            if "error" in event:
                whole["error"] = event["error"]
        return whole


def _object_in(text: str) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    return {}


exchange: ContextVar[Exchange] = ContextVar("arena_exchange")


def http_client(address: Address) -> httpx2.AsyncClient:
    """It follows no redirect, which would take the key along."""
    if address.api == "bedrock":  # botocore has a client of its own, and other rules for proxies
        return httpx2.AsyncClient(trust_env=False)

    async def on_request(request: httpx2.Request) -> None:
        if address.query:
            request.url = request.url.copy_merge_params(address.query)
        request.headers.update(address.headers)
        request.extensions["timeout"] = timeouts(exchange.get().timeout).as_dict()
        exchange.get().note_request(request.content)

    async def on_response(response: httpx2.Response) -> None:
        exchange.get().note_response(response.status_code, response.headers, await response.aread())

    return httpx2.AsyncClient(
        transport=open_transport(httpx2.AsyncHTTPTransport, address.url),
        follow_redirects=False,
        event_hooks={"request": [on_request], "response": [on_response]},
    )
