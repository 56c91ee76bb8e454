import json
import shutil
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from pytest_arena.domains.polyglot import curation
from tests.domains.polyglot.doubling import GO, PYTHON
from tests.domains.polyglot.harness import polyglot


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PYTHON.write(tmp_path / "clone")
    return tmp_path / "clone"


def curated_ids():
    return [sample.id for sample in polyglot(unsandboxed=True).samples()]


@pytest.mark.parametrize("archive", [None, "zip", "gztar"])
def test_a_folder_or_an_archive_is_curated(arena, clone, archive):
    source = shutil.make_archive("copy", archive, base_dir="clone") if archive else clone
    result = arena("curate", "polyglot", "--source", source)
    assert "data/polyglot has 1 exercise: 1 python." in result.output
    assert "Exercism" in result.output
    assert curated_ids() == ["python__doubling"]


def test_earlier_data_is_replaced_only_by_whole_data(arena, clone):
    arena("curate", "polyglot", "--source", clone)
    shutil.rmtree(clone)
    PYTHON.write(clone, "other")
    (GO.write(clone) / ".meta/config.json").unlink()
    assert arena("curate", "polyglot", "--source", clone).exit_code == 2
    assert curated_ids() == ["python__doubling"]

    shutil.rmtree(clone / "go")
    assert arena("curate", "polyglot", "--source", clone).exit_code == 0
    assert curated_ids() == ["python__other"]
    assert [path.name for path in (clone.parent / "data").iterdir()] == ["polyglot"]


def test_a_folder_of_the_users_own_is_not_replaced(arena, clone):
    PYTHON.write(clone.parent / "data/polyglot", "own")
    result = arena("curate", "polyglot", "--source", clone)
    assert (result.exit_code, curated_ids()) == (2, ["python__own"])
    assert "another --data-dir" in result.output


def test_a_bad_archive_is_refused(arena, clone):
    with tarfile.open("escaping.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../../escaped"))
    whole = clone.parent / shutil.make_archive("cut", "gztar", base_dir="clone")
    whole.write_bytes(whole.read_bytes()[:300])
    for source in ("escaping.tar", whole):
        result = arena("curate", "polyglot", "--source", source)
        assert (result.exit_code, "Could not unpack" in result.output) == (2, True)
    assert list((clone.parent / "data").iterdir()) == []


def test_a_tar_is_unpacked_with_its_modes_where_python_has_no_filter(arena, clone, monkeypatch):
    def no_filter(*_, **__):
        raise TypeError("unexpected keyword argument 'filter'")

    monkeypatch.setattr(tarfile.TarFile, "extractall", no_filter)
    exercise = Path("python/exercises/practice/doubling")
    (clone / exercise / "run").touch(0o755)
    (clone / "alias").symlink_to(exercise / "run")
    source = shutil.make_archive("copy", "gztar", base_dir="clone")
    result = arena("curate", "polyglot", "--source", source)
    assert result.exit_code == 0, result.output
    assert ("data/polyglot" / exercise / "run").stat().st_mode & 0o100


@pytest.mark.parametrize(
    "members",
    [
        [("{outside}/new", tarfile.REGTYPE, "")],
        [("way", tarfile.SYMTYPE, "{outside}"), ("way/new", tarfile.REGTYPE, "")],
        [("way", tarfile.SYMTYPE, "{outside}/kept"), ("way", tarfile.REGTYPE, "")],
        [("way", tarfile.LNKTYPE, "{outside}/kept"), ("way", tarfile.REGTYPE, "")],
        [("way", tarfile.SYMTYPE, "../..")],
    ],
    ids=["absolute", "through a link", "over a link", "hard link", "link out"],
)
def test_an_archive_cannot_reach_outside_its_folder(arena, clone, tmp_path, members):
    (outside := tmp_path / "outside").mkdir()
    (outside / "kept").write_text("mine")
    with tarfile.open("bad.tar", "w") as archive:
        for name, kind, link in members:
            member = tarfile.TarInfo(name.format(outside=outside))
            member.type, member.linkname = kind, link.format(outside=outside)
            archive.addfile(member)
    result = arena("curate", "polyglot", "--source", "bad.tar")
    assert (result.exit_code, "Could not unpack" in result.output) == (2, True)
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"kept": "mine"}


def test_a_download_must_be_the_published_benchmark(arena, clone, monkeypatch):
    shutil.make_archive("main", "gztar", base_dir="clone")
    handler = partial(SimpleHTTPRequestHandler, directory=clone.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/main.tar.gz"
        monkeypatch.setattr(curation, "ORIGIN", replace(curation.ORIGIN, address=url))
        assert "is not the published benchmark" in arena("curate", "polyglot").output

        assert arena("curate", "polyglot", "--source", url).exit_code == 0
        marker = json.loads((clone.parent / "data/polyglot/curated.json").read_text())
        monkeypatch.setattr(curation, "_PUBLISHED_DIGEST", marker["sha256"])
        assert arena("curate", "polyglot").exit_code == 0
        server.shutdown()
    assert curated_ids() == ["python__doubling"]
