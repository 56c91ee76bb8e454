"""What a call really sent and got. The libraries reword errors, and leave out parts of requests."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field

import httpx2

from pytest_arena.core.errors import ArenaError, with_causes
from pytest_arena.core.records import Json
from pytest_arena.core.text import one_line
from pytest_arena.core.traces import parsed
from pytest_arena.metering.usage import merged_stream
from pytest_arena.models.addresses import Address
from pytest_arena.models.connections import fault_of, timeouts, transports
from pytest_arena.models.faults import status_fault

_CLIENT_MODULES = ("httpx2", "botocore.exceptions")
#: Bedrock's errors that are worth a retry despite their status, and the status to treat each as.
_PASSING = {"ServiceQuotaExceededException": 429, "ModelErrorException": None}


@dataclass
class Exchange:
    """One call's request and response, which hooks in the HTTP client fill in."""

    #: The suite's `timeout`.
    timeout: float | None = None
    #: The request is only made up, and never leaves.
    is_rehearsal: bool = False
    sent: bytes | None = None
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    text: str = ""
    #: Every response with status 200. Google's SDK fetches a long reply in several, each billed.
    answers: list[Json] = field(default_factory=list)

    def record_request(self, body: bytes) -> None:
        self.sent, self.status = body, None
        if self.is_rehearsal:
            raise InterruptedError

    def record_response(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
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
            return value if isinstance(value := parsed(self.text), dict) else {}
        lines = (line for line in self.text.split("\n") if line.startswith("data:"))
        whole = merged_stream(parsed(line.removeprefix("data:")) for line in lines)
        return {key: whole[key] for key in ("usage", "error") if whole.get(key)}

    def fault(self, error: Exception) -> Exception:
        """What to raise in place of a library's error."""
        if self.sent is None:
            return ArenaError(f"the request cannot be made: {one_line(str(error), 500)}")
        if self.status is None:
            of_client = (e for e in with_causes(error) if type(e).__module__ in _CLIENT_MODULES)
            return fault_of(next(of_client, error), self.timeout)
        kind = self.headers.get("x-amzn-errortype", "").partition(":")[0]
        said = f"{kind} {self.text}".strip()
        return status_fault(_PASSING.get(kind, self.status), self.headers, said)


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
        exchange.get().record_request(request.content)

    async def on_response(response: httpx2.Response) -> None:
        body = await response.aread()
        exchange.get().record_response(response.status_code, response.headers, body)

    return httpx2.AsyncClient(
        transport=transports(httpx2.AsyncHTTPTransport, address.url)(),
        follow_redirects=False,
        event_hooks={"request": [on_request], "response": [on_response]},
    )
