import gzip
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pytest_arena.core.errors import ArenaError
from pytest_arena.domains.download import Origin, fetch_table

ORIGIN = Origin(address="unused", notice="")
TABLE = b"id,text\n1,hello\n"
REPLIES = {
    "/plain.csv": (200, {}, TABLE),
    "/moved.csv": (302, {"Location": "/plain.csv"}, b""),
    "/compressed.csv": (200, {"Content-Encoding": "gzip"}, gzip.compress(TABLE)),
    "/packed.csv.gz": (200, {}, gzip.compress(TABLE)),
    "/circle.csv": (302, {"Location": "/circle.csv"}, b""),
    "/short.csv": (200, {"Content-Length": "99"}, TABLE),
    "/refused.csv": (403, {}, TABLE),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, headers, body = REPLIES[self.path]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", ["plain.csv", "moved.csv", "compressed.csv", "packed.csv.gz"])
def test_a_table_is_downloaded(site, name):
    assert fetch_table(ORIGIN, f"{site}/{name}", ["id"]).rows == [{"id": "1", "text": "hello"}]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("circle.csv", "redirects"), ("short.csv", "expected 99"), ("refused.csv", "403: Forbidden")],
)
def test_a_failed_download_names_its_cause(site, name, cause):
    with pytest.raises(ArenaError, match=f"Could not download .*{cause}.* --source"):
        fetch_table(ORIGIN, f"{site}/{name}", ["id"])


def test_a_tables_notices_are_printed(tmp_path, capsys):
    (source := tmp_path / "t.csv").write_text("id,text\n1,café\n", encoding="utf-16")
    fetch_table(ORIGIN, str(source), ["id"], encoding="cp1252")
    assert "`encoding` has no effect" in capsys.readouterr().err
