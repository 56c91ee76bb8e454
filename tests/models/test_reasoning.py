"""A server of chat completions gets its reasoning back, in the way that it gave it."""

import json

import pytest

from tests.models.mock_server import calling, completion, failure
from tests.models.provider_mocks import Azure, Chat, on

TURNS = {"row": {"turns": ["Hello", "Well?"]}, "turns_column": "turns"}


def look():
    return "It is so."


def having(response, **fields):
    response[1]["choices"][0]["message"] |= fields
    return response


def replies_in(request):
    return [m for m in json.loads(request.text)["messages"] if m["role"] == "assistant"]


@pytest.fixture(autouse=True)
def beyond_openais_types(mock):
    mock.vendor.check = lambda body: None


@on(Chat, Azure)
@pytest.mark.parametrize(
    "given",
    [
        {"reasoning_content": "Hm."},
        {"reasoning_content": ""},
        {"reasoning": "Hm.", "reasoning_details": [{"signature": "abc"}]},
        {"extra_content": {"google": {"thought_signature": "abc"}}},
    ],
    ids=str,
)
def test_it_goes_back_with_calls_and_with_plain_replies_from_the_cache_too(put, mock, given):
    first = having(calling("look"), **given), having(completion("Hi"), **given)
    mock.answers(*first, failure(400, "hiccup"))
    outcomes = [put(tools=[look], cache="cache", **TURNS).outcome for _ in range(2)]
    assert (outcomes, len(mock.requests)) == (["error", "passed"], 4)
    for sent in mock.requests[2:]:
        assert [{key: reply[key] for key in given} for reply in replies_in(sent)] == [given, given]


@on(Chat)
def test_reasoning_among_the_parts_goes_back_there_and_is_not_scored(put, mock):
    parts = [{"type": "thinking", "thinking": [{"text": "yes?"}]}, {"type": "text", "text": "no"}]
    mock.answers(completion(parts), completion(parts))
    assert put(**TURNS).prediction == "no"
    assert replies_in(mock.requests[1])[0]["content"] == parts


@on(Chat)
def test_a_server_that_refuses_it_goes_without(put, mock):
    refusal = failure(400, "'messages.2' : property 'reasoning' is unsupported")
    mock.answers(having(completion("Hi"), reasoning="Hm."), refusal)
    assert put(**TURNS).outcome == "passed"
    assert replies_in(mock.requests[2]) == [{"role": "assistant", "content": "Hi"}]


@on(Chat)
def test_a_server_that_demands_it_of_a_tables_turn_gets_an_empty_one(put, mock):
    mock.answers(failure(400, "The `reasoning_content` must be passed back to the API."))
    chat = [{"role": role, "content": "Hi"} for role in ("user", "assistant", "user")]
    assert put({"chat": chat}, messages_column="chat").outcome == "passed"
    assert replies_in(mock.requests[1])[0]["reasoning_content"] == ""


@on(Chat)
def test_a_key_in_it_is_not_cached(put, mock, project, monkeypatch):
    monkeypatch.setenv(mock.vendor.key[0], "short-secret")
    mock.answers(having(completion("yes"), reasoning_content="I saw short-secret."))
    put(cache="cache")
    assert list(project.path.glob("cache/*/*.json")) == []
