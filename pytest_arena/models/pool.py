"""The connections to one model's server."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

import httpx2

from pytest_arena.models.connections import certificates_for, has_proxy, transports
from pytest_arena.models.direct import Connection, Request, Response

#: How long an unused connection stays open.
_IDLE_SECONDS = 5.0
_MAX_REDIRECTS = 20
#: After these redirects the request is made again, and after the others its result is fetched.
_REPEAT, _FETCH = (307, 308), (301, 302, 303)
#: Any other header may hold a key.
_PUBLIC = (b"accept", b"accept-encoding", b"content-type", b"user-agent")


class _ThroughProxy:
    def __init__(self, make_transport: Callable[[], httpx2.HTTPTransport]) -> None:
        self._transport = make_transport()
        self.close = self._transport.close

    def fetch(self, request: Request) -> Response:
        method, url, headers, body, timeout = request
        limits = {"timeout": timeout.as_dict()}
        sent = httpx2.Request(method, url, headers=headers, content=body, extensions=limits)
        response = self._transport.handle_request(sent)
        return Response(response.status_code, dict(response.headers), response.read())


class Pool:
    """Lends each request a connection of its own.

    httpx2's pool looks at all its connections, under a lock, twice for every request. With hundreds
    in flight, that takes longer than the requests themselves.
    """

    def __init__(self, url: str, *, follows_redirects: bool) -> None:
        self._make: Callable[[], Connection | _ThroughProxy]
        if has_proxy(url):
            self._make = partial(_ThroughProxy, transports(httpx2.HTTPTransport, url))
        else:
            self._make = partial(Connection, certificates_for(url))
        self._follows_redirects, self._lock = follows_redirects, threading.Lock()
        #: Those that are not lent, each with when it came back. The latest is last.
        self._idle: deque[tuple[Connection | _ThroughProxy, float]] = deque()
        self._idle_seconds = _IDLE_SECONDS

    def fetch(self, request: Request) -> Response:
        for _ in range(_MAX_REDIRECTS):
            response = self._fetch(request)
            if not (self._follows_redirects and (moved := _redirected(request, response))):
                break
            request = moved
        return response

    def close(self) -> None:
        self._idle_seconds = 0  # also for a call that has timed out, and is still under way
        self._close_idle()

    def _fetch(self, request: Request) -> Response:
        with self._lock:
            connection = self._idle.pop()[0] if self._idle else self._make()
        try:
            response = connection.fetch(request)
        except BaseException:
            connection.close()
            raise
        with self._lock:
            self._idle.append((connection, time.monotonic()))
        self._close_idle()
        return response

    def _close_idle(self) -> None:
        with self._lock:
            while self._idle and time.monotonic() - self._idle[0][1] >= self._idle_seconds:
                self._idle.popleft()[0].close()


def _redirected(request: Request, response: Response) -> Request | None:
    """The request that follows a redirect. The key goes to no other server."""
    if response.status not in (*_REPEAT, *_FETCH) or "location" not in response.headers:
        return None
    try:
        old, new = request.url, request.url.join(response.headers["location"])
    except httpx2.InvalidURL:
        return None
    is_same_server = new.netloc == old.netloc and new.scheme in (old.scheme, "https")
    headers = {k: v for k, v in request.headers.items() if is_same_server or k in _PUBLIC}
    moved = request._replace(url=new, headers=headers)
    return moved if response.status in _REPEAT else moved._replace(method="GET", body=None)
