"""A schema is enforced as far as the server can, allows all that it did, and stops no tool."""

import enum
import json
from typing import Annotated, Literal

import pydantic
import pytest
from jsonschema import Draft202012Validator

from pytest_arena import ArenaError
from pytest_arena.models.schemas import forms_of, is_strict
from tests.models.mock_server import calling, completion, failure
from tests.models.provider_mocks import VENDORS, Anthropic, Bedrock, Chat, Responses, on


class Closed(pydantic.BaseModel, extra="forbid"):
    pass


class Mood(enum.Enum):
    GLAD = "yes"


class Described(Closed):
    default: Mood = pydantic.Field(description="How they feel.")


class Tree(Closed):
    branches: list["Tree"]


class Cat(Closed):
    kind: Literal["cat"]


class Dog(Closed):
    kind: Literal["dog"]
    tricks: set[str]


class Owner(Closed):
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]


def closed(**properties):
    keys = {"properties": properties, "required": list(properties)}
    return {"type": "object", "additionalProperties": False} | keys


def forms_in(mock):
    sent = (json.loads(request.text).get("response_format") for request in mock.requests)
    return [form and form["json_schema"] for form in sent]


def breaks_openais_rules(node):
    if isinstance(node, list):
        return any(map(breaks_openais_rules, node))
    if not isinstance(node, dict):
        return False
    is_crowded = "$ref" in node and len(node) > 1
    lacked = node.keys() & {"oneOf", "allOf", "uniqueItems", "discriminator"}
    return is_crowded or bool(lacked) or breaks_openais_rules(list(node.values()))


FITTING = [
    (Described.model_json_schema(), {"default": "yes"}, True),
    (Tree.model_json_schema(), {"branches": [{"branches": []}]}, True),
    (closed(a={"allOf": [{"type": "string"}]}), {"a": "b"}, True),
    (Owner.model_json_schema(), {"pet": {"kind": "dog", "tricks": ["sit"]}}, False),
]


@on(Chat)
@pytest.mark.parametrize(("schema", "value", "is_whole"), FITTING)
def test_what_pydantic_writes_is_enforced_by_a_strict_server(put, mock, schema, value, is_whole):
    def respond(request):
        if breaks_openais_rules(json.loads(request.text)["response_format"]):
            return failure(400, "Invalid schema for response_format 'answer'")
        return completion(json.dumps(value))

    mock.respond = respond
    assert put(output_schema=schema, repeats=2, num_workers=1).answer.output == value
    assert [form["strict"] for form in forms_in(mock)] == [True] * (2 if is_whole else 3)
    assert forms_in(mock)[-1]["schema"]["type"] == "object"
    assert len(put.report.get("cautions", ())) == (0 if is_whole else 1)


@pytest.mark.parametrize(("schema", "value", "is_whole"), FITTING)
def test_every_form_allows_what_the_schema_does_and_keeps_its_structure(schema, value, is_whole):
    before = json.dumps(schema)
    for form in forms_of({"json_schema": {"strict": is_strict(schema), "schema": schema}}):
        validator = Draft202012Validator(form["json_schema"]["schema"])
        assert validator.is_valid(value)
        assert not validator.is_valid(dict.fromkeys(value, 7))
    assert json.dumps(schema) == before


@on(Chat)
def test_a_server_without_schemas_is_told_of_and_the_reply_still_checked(put, mock):
    mock.answers(failure(400, "This response_format type is unavailable now"))
    assert put(output_schema=closed(a={"type": "string"})).outcome == "invalid"
    assert forms_in(mock)[1:] == [None]
    assert "cannot be held to the JSON Schema" in put.report["cautions"][0]


OPEN = [
    {"type": ["object", "null"]},
    {"properties": {"a": {"type": "string"}}},
    {"type": "object", "patternProperties": {"^a": {}}, "additionalProperties": False},
]


@on(Anthropic, Bedrock)
@pytest.mark.parametrize("part", OPEN, ids=str)
def test_claude_gets_no_schema_that_it_would_empty(put, mock, part):
    mock.answers(mock.vendor.reply('{"part": {"a": "yes"}}'))
    assert put(output_schema=closed(part=part)).outcome == "passed"
    assert "outputConfig" not in mock.requests[0].text
    assert "output_config" not in mock.requests[0].text
    assert "cannot be held to the JSON Schema" in put.report["cautions"][-1]


@on(Anthropic)
def test_a_schema_that_the_sdk_cannot_transform_is_left_to_the_instructions(put, mock):
    assert put(output_schema=closed(answer=True)).outcome == "passed"
    assert "cannot be held to the JSON Schema" in put.report["cautions"][-1]


@on(Chat)
def test_an_object_without_listed_keys_is_sent_as_open(put, mock):
    put(output_schema=closed(part={"type": ["object", "null"]}))
    [form] = forms_in(mock)
    assert (form["strict"], form["schema"]["properties"]["part"]["additionalProperties"]) == (
        False,
        True,
    )


@on(Responses, Anthropic, Bedrock)
def test_a_strict_tool_that_would_be_emptied_is_refused(put, mock):
    tool = {"name": "save", "strict": True, "parameters": closed(row={"type": "object"})}
    with pytest.raises(ArenaError, match="would change the parameters of the tool save"):
        put(tools=[tool])
    assert put(tools=[tool | {"parameters": closed(row={"type": "string"})}]).outcome == "passed"


def look():
    return "It is so."


ANSWER = closed(answer={"enum": ["yes", "no"], "description": "Whether it is so."})


@on(*VENDORS)
def test_no_schema_stands_in_the_way_of_a_call(put, mock):
    mock.answers(mock.vendor.reply(call=("look", {})))
    assert put(tools=[look], output_schema=ANSWER).outcome == "passed"
    assert [sent.text.count("Whether it is so") for sent in mock.requests] == [1, 1], "as words"


@on(Chat)
def test_an_answer_after_tools_is_held_to_the_schema_if_it_does_not_fit(put, mock):
    mock.answers(calling("look"), completion("It is so."))
    for calls in (3, 0):
        record = put(tools=[look], output_schema=ANSWER, cache="cache")
        assert (record.answer.output, record.usage.calls) == ({"answer": "yes"}, calls)
    assert [bool(form) for form in forms_in(mock)] == [False, False, True]
    assert "cautions" not in put.report


@on(Chat)
def test_where_the_schema_cannot_be_enforced_the_first_answer_stands(put, mock):
    mock.answers(completion("It is so."), failure(400, "json mode cannot be combined with tools"))
    assert put(tools=[look], output_schema=ANSWER).outcome == "invalid"
    assert "cannot be held to the JSON Schema" in put.report["cautions"][0]
