import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from pytest_arena.core.errors import ArenaError
from pytest_arena.domains.balrog import boxoban
from tests.domains.balrog.playing import HARD, MEDIUM, write_levels


@pytest.fixture
def curate(arena, tmp_path):
    return partial(arena, "curate", "balrog_minihack", "--data-dir", tmp_path / "data")


@pytest.fixture
def mirror(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=write_levels(tmp_path / "served"))
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def curated(tmp_path):
    return {file.name: file.read_text() for file in (tmp_path / "data/balrog_minihack").iterdir()}


def test_levels_are_read_with_any_line_ends_and_no_closing_blank_line(tmp_path):
    file = tmp_path / "levels.txt"
    file.write_bytes((HARD + MEDIUM).rstrip().replace("\n", "\r\n").encode("utf-8-sig"))
    assert boxoban.read_levels(file, "levels.txt") == [HARD[4:-2], MEDIUM[4:-2]]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "has no levels"),
        (HARD + MEDIUM[:20], "line 8: this level is not a rectangle"),
        (HARD.replace("$", "*"), r"line 2: this level has '\*'"),
        (HARD.replace("@", " "), "needs one player"),
        (HARD.replace(".", " "), "as many boxes"),
        (HARD.replace("#     #\n", "#     #\n" * 20), "larger than 76 by 21"),
    ],
)
def test_a_damaged_file_is_refused_with_the_line(tmp_path, text, complaint):
    (tmp_path / "levels.txt").write_text(text)
    with pytest.raises(ArenaError, match=complaint):
        boxoban.read_levels(tmp_path / "levels.txt", "levels.txt")


def test_curating_copies_a_checkout_and_a_bad_one_replaces_nothing(curate, tmp_path):
    result = curate("--source", write_levels(tmp_path / "checkout"))
    assert "boxoban-hard.txt has 1 level." in result.output
    assert "Apache-2.0" in result.output
    damaged = curate("--source", write_levels(tmp_path / "damaged", hard=MEDIUM, medium="<html>"))
    assert (damaged.exit_code, "medium/train/000.txt, line 1" in damaged.output) == (2, True)
    missing = curate("--source", tmp_path / "nowhere")
    assert (missing.exit_code, "nowhere/hard/000.txt" in missing.output) == (2, True)
    assert curated(tmp_path) == {"boxoban-hard.txt": HARD, "boxoban-medium.txt": MEDIUM}


def test_curating_downloads_from_a_mirror(curate, mirror, tmp_path):
    assert curate("--source", mirror).exit_code == 0
    assert curated(tmp_path) == {"boxoban-hard.txt": HARD, "boxoban-medium.txt": MEDIUM}


def test_a_download_that_is_not_the_published_file_is_refused(curate, mirror, monkeypatch):
    for task, origin in boxoban.SETS.items():
        monkeypatch.setitem(boxoban.SETS, task, replace(origin, address=f"{mirror}/{origin.path}"))
    result = curate()
    assert (result.exit_code, "is not the published file" in result.output) == (2, True)
