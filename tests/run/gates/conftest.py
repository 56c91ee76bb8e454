import pytest


@pytest.fixture(autouse=True)
def _in_a_project(project):
    pass
