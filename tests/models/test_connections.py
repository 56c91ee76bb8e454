"""Proxies, certificates, and a server that never accepts a connection."""

import os
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack

import httpx2
import pytest

from pytest_arena import ArenaError
from pytest_arena.models.connections import transports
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


@pytest.mark.parametrize(
    ("url", "covering", "others"),
    [
        ("http://a.test", ["a.test", "A.TEST", "test", "b, *", "http://a.test"], [".a.test", ","]),
        ("http://b.a.test", ["a.test", ".a.test", "*.a.test"], ["https://b.a.test", "b.a"]),
        ("http://ba.test:81", ["ba.test", "ba.test:81"], ["a.test", "ba.test:82"]),
        ("http://127.0.0.2:81", ["127.0.0.2", "127.0.0.2:81", "127.0.0.0/8"], ["127.0.1.0/24"]),
        ("http://[::1]:81", ["::1", "[::1]", "[::1]:81", "::/64"], ["127.0.0.1", "[::1]:82"]),
    ],
)
def test_what_no_proxy_covers(proxies, url, covering, others):
    """Nothing is sent: a proxy that cannot be used is refused as soon as it is chosen."""
    proxies("ALL_PROXY", "socks://127.0.0.1:1")
    for entry in covering:
        proxies("NO_PROXY", entry)
        transports(httpx2.HTTPTransport, url)().close()
    for entry in others:
        proxies("NO_PROXY", entry)
        with pytest.raises(ArenaError, match="ALL_PROXY holds"):
            transports(httpx2.HTTPTransport, url)


@on(*VENDORS)
def test_a_certificate_must_be_trusted(put, mock, require, tmp_path, monkeypatch):
    require(shutil.which("openssl"), "OpenSSL's command")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=mock"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    mock.socket = context.wrap_socket(mock.socket, server_side=True)
    url = mock.url.replace("http:", "https:")

    put(base_url=url)
    assert "cannot be reached" in put.report["stopped"]
    assert "CERTIFICATE_VERIFY_FAILED" in put.report["stopped"]
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
    assert put(base_url=url).outcome == "passed"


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
