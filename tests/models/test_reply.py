"""A reply that is cut off, refused or malformed is invalid, and the model gets no second try."""

import json

import pytest

from pytest_arena import evaluate
from tests.models.mock_server import calling, completion, failure
from tests.models.provider_mocks import (
    VENDORS,
    Anthropic,
    Azure,
    Bedrock,
    Chat,
    Google,
    Responses,
    case,
    named,
    on,
)


def look():
    return "yes"


def assert_invalid(put, mock, why, **settings):
    """Also from the cache. The mock's next reply would pass."""
    for _ in range(2):
        record = put(cache="cache", max_cost=1, **settings)
        assert (record.outcome, len(mock.requests)) == ("invalid", 1)
        assert record.message.count(why) == 1


@on(*VENDORS)
def test_a_cut_reply_that_holds_the_label(put, mock):
    mock.answers(mock.vendor.reply("yes, unless", "length"))
    assert_invalid(put, mock, "hit the token limit")


@on(Chat)
@pytest.mark.parametrize("ending", ["model_length", "MAX_TOKENS"])
def test_other_names_for_a_cut(put, mock, ending):
    mock.answers(mock.vendor.reply("yes", ending))
    assert_invalid(put, mock, "hit the token limit")


@on(Responses)
def test_a_completed_response_that_fills_the_limit_was_cut(put, mock):
    assert_invalid(put, mock, "hit the token limit", max_tokens=100)
    assert put(max_tokens=101).outcome == "passed"


@on(Chat)
def test_a_cut_turn_ends_the_conversation_and_stays_in_the_transcript(put, mock):
    mock.answers(mock.vendor.reply("Well, I", "length"))
    record = put({"turns": ["Hello", "Well?"]}, turns_column="turns")
    assert (record.outcome, len(mock.requests)) == ("invalid", 1)
    assert record.transcript[-1]["content"] == "Well, I"


def test_a_domain_that_asks_twice_is_not_given_a_cut_reply(project, server):
    project.write(
        "twice.py",
        """
        from pytest_arena import Domain, Record, Sample

        class Twice(Domain):
            def samples(self):
                return [Sample(id="1")]

            def evaluate(self, sample, agent):
                said = [agent({"q": question}) for question in "ab"]
                return Record(outcome="passed" if "yes" in said else "wrong")
        """,
    )
    project.write("twice.arena.yaml", "domain: twice.py:Twice")
    server.answers(completion("no"), completion("yes", "length"))
    row = evaluate("twice.arena.yaml", model="m", base_url=server.url).frame().iloc[0]
    assert (row["outcome"], "token limit" in row["message"]) == ("wrong", True)


@on(*VENDORS)
def test_a_refusal(put, mock):
    mock.answers(mock.vendor.reply("I cannot say yes.", "refused"))
    is_filter = isinstance(mock.vendor, Google | Bedrock)
    assert_invalid(put, mock, "content filter" if is_filter else "the model refused")


@pytest.mark.parametrize(
    ("mock", "response"),
    [
        case(Chat, failure(400, "No.", "content_filter")),
        case(Chat, failure(400, "Your prompt was flagged as violating", "invalid_prompt")),
        case(Azure, failure(400, "No.", "content_filter")),
        case(Responses, failure(400, "No.", "content_policy_violation")),
        case(Anthropic, failure(400, "Output blocked by content filtering policy")),
        case(Google, {"promptFeedback": {"blockReason": "OTHER"}}),
    ],
    indirect=["mock"],
)
def test_a_blocked_prompt(put, mock, response):
    mock.answers(response)
    assert_invalid(put, mock, "content filter")


def with_call(**function):
    status, body, headers = calling("look")
    body["choices"][0]["message"]["tool_calls"][0]["function"] = function
    return status, body, headers


def through_openrouter(native):
    status, body, headers = completion("yes", "error")
    body["choices"][0]["native_finish_reason"] = native
    return status, body, headers


NOVA = {"message": "Model produced invalid sequence as part of ToolUse."}


@pytest.mark.parametrize(
    ("mock", "response"),
    [
        case(Chat, with_call(name="look", arguments='{"a": ')),
        case(Chat, with_call(name="look", arguments='"{}"')),
        case(Chat, with_call(arguments="{}")),
        case(Chat, completion(None, "tool_calls")),
        case(Chat, completion('I say yes.\n<tool_call>{"name": "look"')),
        case(Chat, completion(None, "function_call_filter: MALFORMED_FUNCTION_CALL")),
        case(Chat, through_openrouter("MALFORMED_FUNCTION_CALL")),
        case(Chat, failure(400, "Failed to call a function.", "tool_use_failed")),
        case(Chat, failure(200, "Failed to call a function.", "tool_use_failed")),
        case(Chat, failure(500, "error parsing tool call: raw='{', err=unexpected end")),
        case(Azure, failure(500, "The model produced invalid content.")),
        case(Responses, Responses().reply(call=("look", ["a list"]))),
        case(Anthropic, Anthropic().reply("yes", "malformed")),
        case(Google, Google().reply("yes", "malformed")),
        case(Bedrock, Bedrock().reply("yes", "malformed")),
        case(Bedrock, (424, NOVA, {"x-amzn-errortype": "ModelErrorException"})),
    ],
    indirect=["mock"],
)
def test_a_malformed_tool_call(put, mock, response):
    mock.answers(response)
    assert_invalid(put, mock, "model's tool call", tools=[look], output_schema={"type": "object"})


@on(Chat)
def test_what_only_looks_like_a_malformed_call_is_scored(put, mock):
    mock.answers(with_call(name="look", arguments="null"), completion("yes, in a <tool_call> tag"))
    record = put(tools=[look])
    assert (record.outcome, record.answer.tool_calls[0].result) == ("passed", "yes")
    mock.answers(completion("<tool_call>yes</tool_call>"))
    assert put().outcome == "passed", "it was offered no tools"


@on(Chat)
@pytest.mark.parametrize("ending", ["refused", "MAX_TOKENS"])
def test_such_a_reply_of_a_judge_is_no_verdict(put, mock, ending):
    verdict = json.dumps({"reason": "Fine.", "verdict": "pass"})
    mock.answers(completion("yes"), mock.vendor.reply(verdict, ending))
    record = put(scorers={"fair": {"type": "judge", "rubric": "Fair."}}, judge=named(mock))
    assert (record.outcome, len(mock.requests)) == ("error", 2)
