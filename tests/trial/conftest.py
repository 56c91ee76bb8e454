import pytest

from tests.trial.exam import Exam


@pytest.fixture
def exam(project):
    return Exam(project)
