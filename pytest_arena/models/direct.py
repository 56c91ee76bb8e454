"""Connections straight to a server, by the standard library's HTTP client.

httpx2 takes three times as much CPU for a request. With hundreds in flight, that decides how long
a run takes. Failures are raised as httpx2's, which still serves wherever there is a proxy.
"""

import http.client
import selectors
import ssl
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from typing import NamedTuple

import httpx2

_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_CHUNK_BYTES = 2**16
_Certificates = Callable[[], ssl.SSLContext]


class Request(NamedTuple):
    method: str
    url: httpx2.URL
    #: Without `Host` and `Content-Length`.
    headers: Mapping[bytes, bytes]
    body: bytes | None
    timeout: httpx2.Timeout


class Response(NamedTuple):
    status: int
    #: By their names in lower case.
    headers: dict[str, str]
    content: bytes


class Connection:
    """It is kept open, and serves one request at a time."""

    def __init__(self, certificates: _Certificates) -> None:
        self._certificates = certificates
        self._kept: HTTPConnection | None = None
        self._origin: tuple[str, bytes] | None = None

    def fetch(self, request: Request) -> Response:
        method, url, headers, body, timeout = request
        if not (self._kept and self._origin == (url.scheme, url.netloc) and _is_open(self._kept)):
            self.close()
            self._kept = _connect(url, self._certificates, timeout.connect)
            self._origin = url.scheme, url.netloc
        own = [(b"Host", url.netloc), (b"Content-Length", b"%d" % len(body or b""))]
        with _closed_on_failure(connection := self._kept):
            sent = [*(each for each in own if each[0].lower() not in headers), *headers.items()]
            with _send(connection, method, url, sent, body, timeout.read) as response:
                content = response.read()
        if response.will_close:
            connection.close()
        found = {name.lower(): value for name, value in response.headers.raw_items()}
        if "content-encoding" in found:  # although none was asked for
            content = httpx2.Response(response.status, headers=found, content=content).content
        return Response(response.status, found, content)

    def close(self) -> None:
        if self._kept:
            self._kept.close()


class OneUseTransport(httpx2.BaseTransport):
    """Gives each request a new connection, from which its response is streamed."""

    def __init__(self, certificates: _Certificates) -> None:
        self._certificates = certificates

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        url, timeout = request.url, request.extensions["timeout"]
        connection = _connect(url, self._certificates, timeout["connect"])
        with _closed_on_failure(connection):
            sent, body = request.headers.raw, request.read() or None
            response = _send(connection, request.method, url, sent, body, timeout["read"])
        headers = [(k.encode("latin-1"), v.encode("latin-1")) for k, v in response.getheaders()]
        return httpx2.Response(response.status, headers=headers, stream=_Body(connection, response))


class _Body(httpx2.SyncByteStream):
    def __init__(self, connection: HTTPConnection, response: HTTPResponse) -> None:
        self._connection, self._response = connection, response

    def __iter__(self) -> Iterator[bytes]:
        with _closed_on_failure(self._connection):
            while chunk := self._response.read1(_CHUNK_BYTES):
                yield chunk
            if self._response.length:
                raise http.client.IncompleteRead(b"", self._response.length)

    def close(self) -> None:
        self._response.close()
        self._connection.close()


def _connect(url: httpx2.URL, certificates: _Certificates, seconds: float | None) -> HTTPConnection:
    host = url.raw_host.decode()
    try:
        connection = (
            HTTPSConnection(host, url.port or 443, timeout=seconds, context=certificates())
            if url.scheme == "https"
            else HTTPConnection(host, url.port or 80, timeout=seconds)
        )
        connection.connect()
    except (OSError, ValueError, http.client.InvalidURL) as error:
        kind = httpx2.ConnectTimeout if isinstance(error, TimeoutError) else httpx2.ConnectError
        raise kind(str(error)) from error
    return connection


def _is_open(connection: HTTPConnection) -> bool:
    """Between two requests, all that a server can have to say is that it has closed it."""
    if connection.sock is None:
        return False
    with _Selector() as selector:
        selector.register(connection.sock, selectors.EVENT_READ)
        return not selector.select(0)


def _send(
    connection: HTTPConnection,
    method: str,
    url: httpx2.URL,
    headers: Iterable[tuple[bytes, bytes]],
    body: bytes | None,
    seconds: float | None,
) -> HTTPResponse:
    if connection.sock.gettimeout() != seconds:
        connection.sock.settimeout(seconds)
    connection.putrequest(method, url.raw_path.decode(), skip_host=True, skip_accept_encoding=True)
    for name, value in headers:
        try:
            connection.putheader(name, value)
        except ValueError:  # whose message would show the value, which may be a key
            raise httpx2.LocalProtocolError(f"the header {name.decode()} is not valid") from None
    with suppress(ConnectionError, ssl.SSLEOFError):  # it may have refused the body, and said why
        connection.endheaders(body)
    response = connection.getresponse()
    while response.status < 200:  # such as 102, by which a gateway says that it still waits
        response.headers = None  # type: ignore[assignment]
        response.begin()
    return response


@contextmanager
def _closed_on_failure(connection: HTTPConnection) -> Iterator[None]:
    try:
        yield
    except (OSError, http.client.HTTPException, httpx2.LocalProtocolError) as error:
        connection.close()
        if isinstance(error, http.client.HTTPException):
            raise httpx2.RemoteProtocolError(str(error)) from error
        if isinstance(error, OSError):
            kind = httpx2.ReadTimeout if isinstance(error, TimeoutError) else httpx2.ReadError
            raise kind(str(error)) from error
        raise
