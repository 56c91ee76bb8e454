import pytest

from tests.scoring.exam import Exam


@pytest.fixture
def exam(project):
    return Exam(project)
