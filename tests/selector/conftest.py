import pytest

from pytest_arena.selector.building.pipeline import build
from pytest_arena.selector.fixtures import SHIPPED, load_fixtures
from tests.selector.datasets import Copy, shipped_sources, write_foreign


@pytest.fixture(scope="session")
def shipped():
    return load_fixtures(SHIPPED)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A real dataset of three families."""
    folder = tmp_path_factory.mktemp("selector")
    build(folder / "out", shipped_sources(folder / "sources"), target=4)
    return folder / "out"


@pytest.fixture
def dataset(built, tmp_path):
    return Copy(built, tmp_path / "dataset")


@pytest.fixture
def foreign(tmp_path):
    return Copy(write_foreign(tmp_path, families=3), tmp_path / "foreign")
