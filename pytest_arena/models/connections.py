"""Reaching a model's server or a web service: proxies, time limits, and what a failure means."""

import re
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from ipaddress import ip_address, ip_network
from typing import TypeVar
from urllib.request import getproxies

import httpx2

from pytest_arena.core.errors import ArenaError, OutOfResources, is_out_of_files
from pytest_arena.models.direct import OneUseTransport
from pytest_arena.models.retries import ServerFault
from pytest_arena.usercode.threads import AgentTimeout

Transport = TypeVar("Transport", httpx2.HTTPTransport, httpx2.AsyncHTTPTransport)

CONNECT_SECONDS = 5.0
#: How long a reply may take, unless the suite has a `timeout`.
REPLY_SECONDS = 600.0
#: The errors of httpx2 and botocore which say that a request never reached the server.
_UNREACHABLE = re.compile(r"Connect(Error|Timeout)|ProxyError|\w+ConnectionError|SSLError")


def timeouts(timeout: float | None) -> httpx2.Timeout:
    """The limits of one request, given the suite's `timeout`."""
    if timeout is None:
        return httpx2.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS)
    # The meter enforces the timeout. Connecting must fail before then, or a server that is down
    # would pass for a slow one. Reading gives up after it, only to free the socket.
    return httpx2.Timeout(timeout + 1, connect=min(CONNECT_SECONDS, timeout / 2))


def fault_of(error: BaseException, timeout: float | None) -> AgentTimeout | ServerFault:
    """What to raise for an HTTP client's error, which left the request with no whole response."""
    if isinstance(error, httpx2.ReadTimeout):
        return AgentTimeout(timeout or REPLY_SECONDS)
    kind = type(error).__name__
    said = re.sub(r"(?<=\S)\?\S+", "", str(error))  # botocore quotes the URL, query and all
    is_unreachable = bool(_UNREACHABLE.match(kind))
    return ServerFault(f"{kind}: {said or 'the connection broke'}", is_unreachable=is_unreachable)


def raise_if_out_of_files(error: Exception) -> None:
    """The server is not to blame when this process cannot open another socket."""
    if is_out_of_files(error):
        raise OutOfResources("the process may open no more files (see ulimit -n)") from None


def transports(
    kind: type[Transport], url: str, *, keep_alive: bool = True
) -> Callable[[], Transport]:
    """A function that makes transports to `url`, through the proxy that the environment names.

    A client left to itself sets up every proxy of the environment, and fails on one that it would
    never use.
    """
    address = httpx2.URL(url)
    variable, proxy = _proxy_for(address)
    limits = httpx2.Limits(
        max_connections=None, max_keepalive_connections=None if keep_alive else 0
    )
    # The certificates are slow to load, so the transports share them.
    make = partial(kind, verify=httpx2.create_ssl_context(), limits=limits, proxy=proxy)
    try:
        make()  # to refuse a bad proxy before the first call
        return make
    except ImportError:
        cause, fix = "a SOCKS proxy, which needs socksio", "Run `pip install socksio`"
    except (ValueError, httpx2.InvalidURL):
        cause, fix = "no http://, https:// or socks5:// address", "Correct it"
    raise ArenaError(f"{variable} holds {cause}. {fix}, or add {address.host} to NO_PROXY.")


def certificates_for(url: str) -> Callable[[], ssl.SSLContext]:
    """They are slow to load, and a plain address needs them only if it redirects."""
    certificates = cache(httpx2.create_ssl_context)
    if httpx2.URL(url).scheme == "https":
        certificates()  # so that a fault in them is known before the first call
    return certificates


def one_use_transport(url: str) -> httpx2.BaseTransport:
    """One that keeps no connection."""
    if has_proxy(url):
        return transports(httpx2.HTTPTransport, url, keep_alive=False)()
    return OneUseTransport(certificates_for(url))


def has_proxy(url: str) -> bool:
    return _proxy_for(httpx2.URL(url))[1] is not None


def _proxy_for(address: httpx2.URL) -> tuple[str, str | None]:
    """The variable that names a proxy for this address, and the proxy, if there is one."""
    proxies = getproxies()
    scheme = address.scheme if address.scheme in proxies else "all"
    exceptions = (entry.strip() for entry in proxies.get("no", "").lower().split(","))
    if scheme not in proxies or any(_covers(entry, address) for entry in exceptions):
        return "", None
    proxy = proxies[scheme]
    return f"{scheme.upper()}_PROXY", proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, address: httpx2.URL) -> bool:
    """Whether an entry of NO_PROXY names the address's network, its host or a domain above that."""
    with suppress(ValueError):
        return ip_address(address.host) in ip_network(entry.strip("[]"), strict=False)
    name = re.sub(rf"^({address.scheme}|all)://", "", entry).replace("*.", ".").rstrip("/")
    hosts = (address.host, address.netloc.decode())  # the second has any port
    is_named = any(host == name or host.endswith(f".{name.lstrip('.')}") for host in hosts)
    return entry == "*" or (bool(name) and is_named)
