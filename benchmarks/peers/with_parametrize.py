import pytest
from picker import agent, questions

QUESTIONS = {key: (inputs, label) for key, inputs, label in questions()}


@pytest.mark.parametrize("key", QUESTIONS)
def test_sample(key):
    inputs, label = QUESTIONS[key]
    assert agent(inputs) == label
