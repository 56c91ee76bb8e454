"""Each suite on the page about agents gets every answer right."""

import runpy
import shutil
import threading

import pytest
from werkzeug.serving import make_server

from pytest_arena import evaluate
from tests.models.mock_server import completion
from tests.test_docs import ROOT, blocks

FILES = {title: text for _, title, text in blocks(ROOT / "docs/agents.md") if title}


@pytest.mark.parametrize("suite", [name for name in FILES if name.endswith(".yaml")])
def test_the_example_works(project, server, monkeypatch, require, request, suite):
    for name, text in FILES.items():
        project.write(name, text)
    port = server.server_port
    server.respond = lambda asked: completion("5" if "2 + 3" in str(asked) else "17")
    if "node" in FILES[suite]:
        require(shutil.which("node"), "Node")
    if "/ask" in FILES[suite]:
        monkeypatch.setenv("BOT_KEY", "any")
        service = make_server("127.0.0.1", 0, runpy.run_path("service.py")["app"])
        threading.Thread(target=service.serve_forever, args=[0.01], daemon=True).start()
        request.addfinalizer(service.shutdown)
        port = service.server_port
    run = evaluate(project.write(suite, FILES[suite].replace(":8000", f":{port}")))
    assert (run.score, run.report["counts"]["passed"]) == (1, 2)
