"""What a failed call to a provider means."""

import re

import httpx2

from pytest_arena.core.errors import ArenaError, with_causes
from pytest_arena.core.text import one_line
from pytest_arena.models.connections import REPLY_SECONDS
from pytest_arena.models.providers.wire import Exchange
from pytest_arena.models.retries import ServerFault
from pytest_arena.models.secrets import public_url
from pytest_arena.usercode.threads import AgentTimeout

#: Bedrock's faults that may pass although their status denies it, and the status that says so.
_PASSING = {"ServiceQuotaExceededException": 429, "ModelErrorException": None}
_NO_CONNECTION = re.compile(
    r"Connect(Error|Timeout)|(Endpoint|Proxy)ConnectionError|ProxyError|SSL"
)
_RATE_LIMITS = (429, "429", "rate_limit_exceeded", "rate_limit_error")


def fault_of(error: Exception, seen: Exchange) -> Exception:
    if seen.sent is None:
        return ArenaError(f"the request cannot be made: {one_line(str(error), 500)}")
    if seen.status is None:
        causes = list(with_causes(error))
        if any(isinstance(cause, httpx2.ReadTimeout) for cause in causes):
            return AgentTimeout(seen.timeout or REPLY_SECONDS)
        is_unreachable = any(_NO_CONNECTION.match(type(cause).__name__) for cause in causes)
        said = next(filter(None, map(str, reversed(causes))), "the connection broke")
        return ServerFault(said, is_unreachable=is_unreachable)
    if location := seen.headers.get("location"):
        return ServerFault(f"it points to {public_url(location)}", seen.status)
    kind = seen.headers.get("x-amzn-errortype", "").partition(":")[0]
    return ServerFault(f"{kind} {seen.text}".strip(), _PASSING.get(kind, seen.status), seen.headers)


def is_rate_limit(seen: Exchange) -> bool:
    error = seen.body().get("error")
    return isinstance(error, dict) and any(error.get(k) in _RATE_LIMITS for k in ("code", "type"))
