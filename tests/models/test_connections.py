"""Proxies, and a server that never accepts a connection."""

import os
import socket
import sys
from contextlib import ExitStack

import pytest

from pytest_arena import ArenaError
from tests.models.provider_mocks import VENDORS, Anthropic, Chat, Google, Responses, on


@pytest.fixture
def proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setitem(sys.modules, "socksio", None)
    return monkeypatch.setenv


@on(*VENDORS)
@pytest.mark.parametrize("kind", ["socks5", "socks"])
def test_an_unusable_proxy_is_refused_only_where_it_would_be_used(put, mock, proxies, kind):
    proxy = mock.url.replace("http://", f"{kind}://me:secret@")
    proxies("HTTPS_PROXY", proxy)
    assert put().outcome == "passed"
    proxies("HTTP_PROXY", proxy)
    with pytest.raises(ArenaError, match=r"HTTP_PROXY holds .* 127\.0\.0\.1 to NO_PROXY") as raised:
        put()
    assert "secret" not in str(raised.value)
    proxies("NO_PROXY", "127.0.0.1" if mock.vendor.name == "bedrock" else "localhost,127.0.0.0/8")
    assert put().outcome == "passed"


@on(*VENDORS)
def test_a_usable_proxy_is_used(put, mock, proxies):
    proxies("HTTP_PROXY", mock.url)
    assert put().outcome == "passed"
    assert mock.requests[0].path.startswith(mock.url), "a proxy is told the whole address"


@pytest.mark.slow
@on(Chat, Responses, Anthropic, Google)
def test_a_server_that_never_accepts_stops_the_run_even_with_a_short_timeout(put, mock):
    with ExitStack() as stack:
        deaf = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
        for _ in range(4):  # these fill its backlog
            waiting = stack.enter_context(socket.socket())
            waiting.setblocking(False)
            waiting.connect_ex(deaf.getsockname())
        put(base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}", timeout=4, max_retries=0)
    assert "cannot be reached" in put.report["stopped"]
