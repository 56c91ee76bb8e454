"""What the built-in LLM agent sends: templates, turns, images, a schema and tools."""

import base64
import json
import warnings

import pydantic
import pytest
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

from pytest_arena import ArenaError, evaluate
from tests.models.mock_server import calling, completion, failure

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(200, 256))
DATA_URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
REQUEST = pydantic.TypeAdapter(CompletionCreateParamsNonStreaming)


@pytest.fixture
def run(project, server):
    """Every request must fit the types of OpenAI's own SDK."""
    server.respond = lambda request: completion("yes")

    def go(data, **settings):
        usual = {"model": "m", "base_url": server.url, "scorers": lambda sample, answer: True}
        done = evaluate([data] if isinstance(data, dict) else data, **usual | settings)
        for request in server.requests:
            REQUEST.dump_python(REQUEST.validate_python(request), mode="json", warnings=False)
        return done

    return go


def said(request):
    return [(message["role"], message["content"]) for message in request["messages"]]


ROW = {"q": "Why {opt-a}?", "opt-a": "four", "größe (cm)": "7"}


@pytest.mark.parametrize(
    ("prompt", "sent"),
    [
        ("{q} {opt-a} {größe (cm)}", "Why {opt-a}? four 7"),
        (r"{opt-a} \boxed{{answer}} {{2}}", r"four \boxed{answer} {2}"),
        ('{{opt-a}} {"a": {"b": 1}} {{"a": 1}} {}', '{four} {"a": {"b": 1}} {{"a": 1}} {}'),
    ],
)
@pytest.mark.filterwarnings("error")
def test_any_input_is_filled_once_and_braces_can_be_literal(run, server, prompt, sent):
    run(ROW, prompt=prompt)
    assert said(server.requests[0]) == [("user", sent)]


def test_a_system_prompt_keeps_its_other_braces_and_may_be_a_file(run, server, project):
    project.write("system.md", "Teach {opt-a}, {word}, {{word}}.\n")
    run(ROW, system_prompt={"file": "system.md"}, prompt="Go.")
    assert said(server.requests[0]) == [
        ("system", "Teach four, {word}, {{word}}."),
        ("user", "Go."),
    ]


def test_an_empty_system_prompt_sends_none_but_still_asks_for_a_label(ask, server):
    assert ask(system_prompt="").outcome == "passed"
    ((role, content),) = said(server.requests[0])
    assert (role, 'one of "no", "yes"' in content) == ("user", True)


@pytest.mark.parametrize(
    "settings",
    [{"prompt": "{q} {opt-b}"}, {"prompt": "{opt-a} {{ q }}"}, {"system_prompt": "{label}"}],
    ids=str,
)
def test_a_placeholder_that_will_not_be_filled_is_reported_before_any_call(run, server, settings):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(UserWarning, match="which is sent as it is"):
            run(ROW | {"label": "x"}, **settings)
    assert server.requests == []


def test_a_conversation_is_sent_as_its_turns_and_its_calls_are_not_the_models(run, server):
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    chat = [
        {"role": "system", "content": "Be kind."},
        {"role": "User", "content": "Look.", "toxic": False},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "7"},
    ]
    with pytest.warns(UserWarning, match="only the conversation is sent. For topic"):
        done = run({"chat": chat, "topic": "x"}, messages_column="chat", system_prompt="Be brief.")
    system, user, assistant, tool = server.requests[0]["messages"]
    assert (system["content"], user) == (
        "Be kind.\n\nBe brief.",
        {"role": "user", "content": "Look."},
    )
    assert (assistant["tool_calls"], tool, done.frame()["tool_calls"][0]) == ([call], chat[3], [])


def test_turns_are_put_one_after_another_and_none_is_paid_for_twice(run, server):
    server.answers(completion("one"), failure(400, "hiccup"), completion("two"))
    row, settings = {"turns": ["First?", "Second?"]}, {"turns_column": "turns"}
    again = run(row, resume_from=run(row, **settings), **settings)
    assert (again.frame()["prediction"][0], len(server.requests)) == ("two", 3)
    assert said(server.requests[2]) == [
        ("user", "First?"),
        ("assistant", "one"),
        ("user", "Second?"),
    ]


@pytest.mark.parametrize(
    "cell",
    ["img/a.png", "img\\a.png", DATA_URL, PNG, {"bytes": PNG, "path": "x"}, ["img/a.png"]],
    ids=str,
)
def test_an_image_is_sent_as_one_and_not_stored_with_the_answer(run, server, project, cell):
    project.write("set/img/a.png", "").write_bytes(PNG)
    data = {"q": "What?", "picture": cell}
    if "img" in str(cell):
        data = project.write("set/rows.jsonl", json.dumps(data))
    done = run(data, image_columns="picture")
    image = {"type": "image_url", "image_url": {"url": DATA_URL}}
    assert said(server.requests[0]) == [("user", [image, {"type": "text", "text": "What?"}])]
    assert done.frame()["messages"][0][0]["content"] == "(an image)\nWhat?"


def test_a_judge_is_not_sent_an_image_as_text_and_a_model_only_after_a_warning(run):
    asked, row = [], {"q": "What?", "picture": PNG}
    scorers = {"fair": {"type": "judge", "rubric": "Fair."}}
    run(row, image_columns="picture", scorers=scorers, judge=lambda q: asked.append(q) or "pass")
    assert "iVBOR" not in asked[0]["inputs"]
    with pytest.warns(UserWarning, match="Name it in image_columns"):
        run(row)


def test_a_changed_image_stops_a_resume(run, project):
    (image := project.path / "a.png").write_bytes(PNG)
    first = run({"picture": "a.png"}, image_columns="picture")
    image.write_bytes(PNG + b"more")
    with pytest.raises(ArenaError, match="image data"):
        run({"picture": "a.png"}, image_columns="picture", resume_from=first)


@pytest.mark.parametrize(
    ("key", "cell", "problem"),
    [
        ("image_columns", "gone.png", "gone.png cannot be read"),
        ("image_columns", "notes.txt", "not a PNG"),
        ("image_columns", DATA_URL[:-3], "damaged or cut short"),
        ("messages_column", "Hello", "holds no conversation"),
        ("turns_column", "[]", "holds no list of turns"),
    ],
)
def test_a_cell_that_cannot_be_sent_is_refused_before_any_call(
    run, server, project, key, cell, problem
):
    project.write("notes.txt", "private")
    good = {"image_columns": DATA_URL}.get(key, '[{"role": "user", "content": "Hi"}]')
    with pytest.raises(ArenaError, match=f"Sample 2 .*{problem}"):
        run([{"it": good}, {"it": cell}], **{key: "it"})
    assert server.requests == []


def test_the_label_cannot_be_sent_as_a_conversation(run):
    with pytest.raises(ArenaError, match="holds a label"):
        run({"q": "?", "label": ["Hi"]}, turns_column="label")


CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [('```json\n{"city": "Oslo"}\n```', "passed"), ('{"city": 1}', "invalid"), ("Oslo", "invalid")],
)
def test_with_a_schema_the_output_is_the_parsed_value_or_invalid(
    run, server, project, reply, outcome
):
    server.answers(completion(reply))
    project.write("city.json", json.dumps(CITY))
    row = run({"q": "?"}, output_schema="city.json").frame().iloc[0]
    assert (row["outcome"], row["output"]) == (
        outcome,
        {"city": "Oslo"} if outcome == "passed" else reply,
    )
    form = server.requests[0]["response_format"]["json_schema"]
    assert (form["schema"], form["strict"]) == (CITY, False)


def test_calls_of_declared_tools_are_recorded_and_not_answered(run, server, project):
    project.write("tools.json", json.dumps([{"name": "find", "input_schema": CITY}]))
    server.answers(calling("find", city="Oslo"))
    (call,) = run({"q": "?"}, tools="tools.json").frame()["tool_calls"][0]
    assert (call.name, call.arguments, call.result) == ("find", {"city": "Oslo"}, None)
    (request,) = server.requests
    assert request["tools"] == [
        {"type": "function", "function": {"name": "find", "parameters": CITY}}
    ]


TOOLS = '''
from os import getcwd

def halve(number: int) -> dict:
    """Half of a number."""
    return {"half": number / 2}

async def fail():
    raise KeyError("nothing")

def _helper(): pass
'''


def test_functions_are_run_and_their_failures_go_back_to_the_model(run, server, project):
    project.write("tools.py", TOOLS)
    calls = [calling("halve", number=8), calling("fail"), calling("halve", number="x")]
    server.answers(*calls, calling("getcwd"), completion("4"))
    first = run({"q": "?"}, tools="tools.py", cache="cache")
    offered = [tool["function"] for tool in server.requests[0]["tools"]]
    assert [(tool["name"], tool["description"]) for tool in offered] == [
        ("halve", "Half of a number."),
        ("fail", ""),
    ]
    made = first.frame()["tool_calls"][0]
    assert (made[0].result, [call.failed for call in made]) == (
        '{"half": 4.0}',
        [False, True, True, True],
    )
    assert "is_error" not in json.dumps(server.requests)
    assert (first.frame()["prediction"][0], first.report["usage"]["calls"]) == ("4", 5)
    assert run({"q": "?"}, tools="tools.py", cache="cache").frame()["tool_calls"][0] == made
    assert len(server.requests) == 5

    project.write("tools.py", TOOLS.replace("/ 2", "/ 3"))
    with pytest.raises(ArenaError, match="tools' code"):
        run({"q": "?"}, tools="tools.py", resume_from=first)


def test_a_model_that_never_stops_calling_tools_is_stopped(run, server):
    def echo(text: str):
        return text

    server.respond = lambda request: calling("echo", text="again")
    done = run({"q": "?", "label": "x"}, tools=[echo], max_tool_rounds=2, scorers="exact")
    assert (len(server.requests), "max_tool_rounds" in done.frame()["message"][0]) == (3, True)


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("tools.json", "[{", "is not JSON"),
        ("tools.json", '[{"description": "x"}]', "is no tool"),
        ("tools.json", '[{"name": "a"}, {"name": "a"}]', "two tools called a"),
        ("tools.py", "import os", "has no tools"),
        ("tools.py", "import socket\ndef use(it: socket.socket): pass", "parameters that JSON"),
    ],
)
def test_tools_that_cannot_be_offered_are_refused(run, server, project, name, text, problem):
    project.write(name, text)
    with pytest.raises(ArenaError, match=problem):
        run({"q": "?"}, tools=name)
    assert server.requests == []
