"""How a model's server or a web service is reached: through which proxy, and within what time."""

from typing import TypeVar

import httpx2

# httpx2 has no public way to ask which proxy it would use for an address.
from httpx2._utils import URLPattern, get_environment_proxies

from pytest_arena.core.errors import ArenaError

Transport = TypeVar("Transport", httpx2.HTTPTransport, httpx2.AsyncHTTPTransport)

CONNECT_SECONDS = 5.0
#: How long a reply may take, unless the suite has a `timeout`.
REPLY_SECONDS = 600.0
#: The errors which say that the request never reached the server.
UNREACHABLE = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


def timeouts(timeout: float | None) -> httpx2.Timeout:
    """The limits of one request, given the suite's `timeout`."""
    if timeout is None:
        return httpx2.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS)
    # The meter holds the timeout itself. A connection has to fail before that, or a server that
    # never accepts would pass for a slow one, and a reply after it, only to free the socket.
    return httpx2.Timeout(timeout + 1, connect=min(CONNECT_SECONDS, timeout / 2))


def open_transport(kind: type[Transport], url: str, *, keep_alive: bool = True) -> Transport:
    """A pool of connections to `url`'s server, which any number of clients may share.

    A client left to itself sets up every proxy of the environment, and fails on one that it would
    never use.
    """
    limits = httpx2.Limits(
        max_connections=None, max_keepalive_connections=None if keep_alive else 0
    )
    address = httpx2.URL(url)
    variable, proxy = _proxy_for(address)
    try:
        return kind(limits=limits, proxy=proxy)
    except ImportError:
        cause, fix = "a SOCKS proxy, which needs socksio", "Run `pip install socksio`"
    except (ValueError, httpx2.InvalidURL):
        cause, fix = "no http://, https:// or socks5:// address", "Correct it"
    raise ArenaError(f"{variable} holds {cause}. {fix}, or add {address.host} to NO_PROXY.")


def _proxy_for(address: httpx2.URL) -> tuple[str, str | None]:
    """The variable that decides on a proxy for this address, and the proxy, if there is one."""
    proxies = get_environment_proxies()
    for pattern in sorted(map(URLPattern, proxies)):
        if pattern.matches(address):
            return f"{pattern.scheme or 'all'}_proxy".upper(), proxies[pattern.pattern]
    return "", None
