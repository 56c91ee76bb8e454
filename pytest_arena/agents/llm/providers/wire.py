"""What a call really sent and got. The libraries reword errors, and leave out parts of requests."""

import json
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field

import httpx2

from pytest_arena.records import Json

CONNECT_SECONDS = 10.0


@dataclass
class Exchange:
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

    def body(self) -> Json:
        with suppress(ValueError, RecursionError):
            if isinstance(body := json.loads(self.text), dict):
                return body
        return {}


exchange: ContextVar[Exchange] = ContextVar("arena_exchange")


def http_client(query: str) -> httpx2.AsyncClient:
    """It adds `query` to each address. It follows no redirect, which would take the key along."""

    async def on_request(request: httpx2.Request) -> None:
        if query:
            request.url = request.url.copy_merge_params(query)
        exchange.get().note_request(request.content)

    async def on_response(response: httpx2.Response) -> None:
        exchange.get().note_response(response.status_code, response.headers, await response.aread())

    return httpx2.AsyncClient(
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=100),
        follow_redirects=False,
        event_hooks={"request": [on_request], "response": [on_response]},
    )
