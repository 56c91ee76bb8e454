import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from pytest_arena.domains.genesis import lab, profiles
from tests.domains.genesis.stand_in import PATCHES

# Read before pytester moves the home folder: compiling afresh would take minutes a test.
USERS_CACHE = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    """Replace the simulator, and return the folder of its compile cache."""
    for name, value in PATCHES.items():
        monkeypatch.setattr(lab, name, value)
    monkeypatch.setattr(profiles, "has_gpu", lambda: False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    cache = tmp_path / "cache/pytest-arena/genesis"
    cache.mkdir(parents=True)
    return cache


@pytest.fixture
def simulator(require, monkeypatch):
    require(find_spec("genesis"), "the genesis extra")
    require(shutil.which("bwrap"), "bubblewrap")
    monkeypatch.setenv("XDG_CACHE_HOME", USERS_CACHE)
