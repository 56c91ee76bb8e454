"""The built-in LLM agent, one trial at a time, through the real client."""

import email.utils
import socket
import threading
import time

import pytest

from pytest_arena.core.errors import ArenaError, Unavailable
from tests.models.mock_server import completion, failure


def test_the_request_names_the_labels_and_suits_reasoning_models(ask, server):
    record = ask()
    [request] = server.requests
    assert sorted(request) == ["messages", "model", "response_format"]
    assert 'one of "no", "yes"' in request["messages"][0]["content"]
    schema = request["response_format"]["json_schema"]["schema"]
    assert schema["properties"] == {"answer": {"type": "string", "enum": ["no", "yes"]}}
    assert (record.outcome, record.prediction) == ("passed", "yes")
    assert [message["role"] for message in record.transcript] == ["system", "user", "assistant"]
    assert record.usage[:3] == (1, 1000, 100)
    assert record.usage.cost == pytest.approx(1000 * 2.5e-6 + 100 * 10e-6)


def test_a_suite_replaces_the_prompts(ask, server):
    ask(system_prompt="Be brief.", prompt='Is {text} so? Like {"answer": 1}', explain=True)
    system, user = (message["content"] for message in server.requests[0]["messages"])
    assert system.startswith("Be brief.")
    assert '"reasoning"' in system
    assert user == 'Is 0 yes so? Like {"answer": 1}'
    for prompt, said in (("{txet}", "Did you mean 'text'"), ("Well?", "shows the model no input")):
        with pytest.raises(ArenaError, match=said):
            ask(prompt=prompt)
    assert len(server.requests) == 1


@pytest.mark.parametrize("content", [None, "yes", "Draft answer: yes. But wait, let me"])
def test_a_reply_cut_off_by_the_token_limit_is_invalid(ask, server, content):
    server.answers(completion(content, "length"))
    record = ask(max_tokens=100)
    assert (record.outcome, len(server.requests), record.usage.output_tokens) == ("invalid", 1, 100)
    assert "hit the token limit" in record.message


def test_a_server_without_the_newer_parameters_is_asked_in_its_dialect(ask, server):
    server.answers(
        failure(400, "This response_format type is unavailable now"),
        failure(422, "max_completion_tokens: Extra inputs are not permitted"),
        completion("Let me see.\n\n**Answer:** yes"),
    )
    ask(max_tokens=50, max_retries=0, repeats=2)
    assert [record.outcome for record in ask.records] == ["passed", "passed"]
    assert [sorted(r)[0] for r in server.requests[2:]] == ["max_tokens", "max_tokens"]
    assert "response_format" not in server.requests[3]


def test_retries_wait_as_long_as_the_server_asks(ask, server, pauses):
    soon = email.utils.formatdate(time.time() + 60, usegmt=True)
    server.answers(
        failure(503, "busy", retry_after="7"),
        failure(503, "busy", retry_after=soon),
        failure(429, "slow down", retry_after_ms="20"),
    )
    assert ask().outcome == "passed"
    assert pauses == [7, pytest.approx(45, abs=15), 0.02]


def test_retries_are_bounded_and_only_for_passing_faults(ask, server, pauses):
    server.respond = lambda request: failure(500, "oops")
    assert "(4 tries)" in ask(max_retries=3).message
    assert pauses[0] < pauses[2]
    server.requests.clear()
    server.answers(failure(400, "too long"))
    assert (ask().outcome, len(server.requests)) == ("error", 1)


@pytest.mark.parametrize(
    ("response", "fix"),
    [
        (failure(401, "Incorrect API key"), "Check OPENAI_API_KEY"),
        (failure(429, "No credit", "insufficient_quota"), "quota is spent"),
        (failure(404, "No such model"), "does not serve gpt-4o"),
        (failure(400, "Unsupported value: 'temperature'"), "Remove the setting"),
        (failure(429, "Daily limit", retry_after="9000"), "a pause of 9000 s"),
    ],
)
def test_a_fault_that_every_sample_would_meet_stops_the_run(ask, server, response, fix):
    server.answers(response)
    record = ask(temperature=0)
    assert (record.outcome, len(server.requests)) == ("not_run", 1)
    assert fix in record.message


def test_a_server_that_is_down_stops_the_run(ask):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        record = ask(base_url=f"http://127.0.0.1:{silent.getsockname()[1]}/v1")
    assert "cannot be reached" in record.message
    assert record.outcome == "not_run"


def test_a_server_that_hangs_costs_one_error(ask, server):
    released = threading.Event()
    server.respond = lambda request: released.wait(30)
    record = ask(timeout=0.2)
    released.set()
    assert record.outcome == "error"
    assert "timeout of 0.2 s" in record.message


@pytest.mark.parametrize(
    "change",
    [
        {"model": "gpt-4o-mini"},
        {"temperature": 0.5},
        {"max_tokens": 9},
        {"prompt": "So? {text}"},
        {"system_prompt": "Hm."},
        {"reasoning_effort": "low"},
        "url",
        "row",
    ],
    ids=str,
)
def test_any_change_misses_the_cache(ask, server, project, change):
    ask(cache="cache")
    assert (ask(cache="cache").usage.cached_calls, len(server.requests)) == (1, 1)
    if change == "row":
        project.write("quiz.csv", "id,text,label\n0,0 yes!,yes\n1,1 no,no\n")
    settings = {"url": {"base_url": server.url + "x"}, "row": {}}.get(str(change), change)
    ask(cache="cache", **settings)
    assert len(server.requests) == 2


def test_repeats_are_cached_apart_and_errors_not_at_all(ask, server):
    server.answers(completion("yes"), completion("no"), failure(400, "hiccup"), completion("hm"))
    ask(cache="cache", repeats=3)
    for _ in range(2):
        ask(cache="cache", repeats=3)
        assert [record.prediction for record in ask.records] == ["yes", "no", "hm"]
    assert len(server.requests) == 4


def test_a_model_with_no_known_price_is_not_free(ask):
    assert ask(model="homemade").usage.cost is None
    with pytest.raises(ArenaError, match="price of homemade is not known"):
        ask(model="homemade", max_cost=1)
    assert ask(model="homemade", max_cost=1, input_price=1, output_price=10).usage.cost == 0.002


def test_no_key_and_no_server_is_said_before_any_call(ask):
    with pytest.raises(Unavailable, match="Set OPENAI_API_KEY"):
        ask(base_url=None)


@pytest.mark.parametrize("prompt", [None, "{domain}: {text}"])
def test_an_input_column_named_domain_reaches_the_model(ask, server, project, prompt):
    project.write("quiz.csv", "id,domain,text,label\n0,chemistry,0 yes,yes\n1,law,1 no,no\n")
    ask(input_columns=["domain", "text"], prompt=prompt)
    ask()
    with_it, without = (request["messages"][-1]["content"] for request in server.requests)
    assert "chemistry" in with_it
    assert without == "<text>\n0 yes\n</text>"
