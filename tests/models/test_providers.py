"""The providers, each on a mock of its own API."""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_arena import evaluate
from pytest_arena.core.errors import ArenaError, Unavailable
from pytest_arena.core.settings import ModelSettings
from pytest_arena.metering.prices import Tokens, price
from pytest_arena.models.retries import ServerFault
from pytest_arena.store.opening import open_run
from pytest_arena.usercode.threads import AgentTimeout
from tests.models.provider_mocks import (
    SIGNATURE,
    VENDORS,
    Anthropic,
    Azure,
    Bedrock,
    Chat,
    Google,
    ProviderServer,
    Responses,
    case,
    named,
    on,
    stream_of,
)

HELLO = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
PIXELS = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB"
ADD = {"name": "add", "parameters": {"type": "object", "properties": {"a": {"type": "integer"}}}}
TOOLS = [{"type": "function", "function": ADD}]


def form(strict=True):
    schema = {"type": "object", "properties": {"shade": {"type": "string"}}}
    schema |= {"required": ["shade"], "additionalProperties": False} if strict else {}
    named = {"name": "answer", "strict": strict, "schema": schema}
    return {"response_format": {"type": "json_schema", "json_schema": named}}


@on(*VENDORS)
def test_an_agent_and_a_judge_with_every_kind_of_token(project, mock):
    project.table("rows.csv", [{"question": "Well?", "answer": "yes"}])
    suite = {"dataset": "../rows.csv", "label_column": "answer", "judge": named(mock)}
    suite |= {
        "scorers": {"agrees": {"type": "judge", "rubric": "It agrees."}},
        "max_cost": 1,
        **named(mock),
    }
    project.suite(domain=None, agent=None, id_column=None, input_columns=None, **suite)
    verdict = json.dumps({"reason": "It does.", "verdict": "pass"})
    mock.answers((529, {}, {"retry-after": "0"}), *map(mock.vendor.reply, ("yes", verdict)))

    report = project.run_here().report

    assert (report["total_correct"], len(mock.requests)) == (1, 3)
    usage = report["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (1000, 100)
    assert usage["cost"] == pytest.approx(mock.vendor.cost)


@on(*VENDORS)
def test_all_of_a_request_is_sent_with_its_own_key_alone(mock, open_api, monkeypatch):
    for vendor in VENDORS:
        monkeypatch.setenv(vendor.key[0], f"key-of-{vendor.key[0]}")
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXELS}"}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "First."},
        {"role": "assistant", "content": "Second."},
        {"role": "user", "content": [image, {"type": "text", "text": "Third."}]},
    ]
    request = (
        HELLO | form() | {"messages": messages, "temperature": 0.25, "max_completion_tokens": 77}
    )

    reply, _ = open_api(base_url=f"{mock.url}/?team=a%20b", temperature=0.25).send(request, None)

    assert reply[:2] == ('{"answer": "yes"}', "stop")
    [sent] = mock.requests
    for each in ("Be brief.", "First.", "Second.", "Third.", PIXELS, "0.25", "77", "shade"):
        assert each in sent.text
    path, _, query = sent.path.partition("?")
    assert path == mock.vendor.path
    assert {"team=a%20b", "team=a+b"} & set(query.split("&"))
    own = f"key-of-{mock.vendor.key[0]}"
    assert sent.headers[mock.vendor.key[1]] == mock.vendor.key[2].format(own)
    assert "key-of" not in str(sent.headers).replace(own, "")
    assert sent.headers["anthropic-version"] in (None, "2023-06-01"), "it takes a temperature"


@on(*VENDORS)
def test_a_named_key_is_never_replaced_by_the_usual_one(mock, open_api, monkeypatch):
    monkeypatch.setenv(mock.vendor.key[0], "the-usual-key")
    monkeypatch.setenv("MY_KEY", "my-own-key")
    for variable in ("MY_KEY", "UNSET_KEY"):
        open_api(api_key_env=variable).send(HELLO, None)
    first, second = (str(request.headers) for request in mock.requests)
    assert "my-own-key" in first
    assert "the-usual-key" not in first + second


@on(Responses, Anthropic, Google, Bedrock)
def test_signed_reasoning_survives_a_tool_loop_and_json(mock, open_api):
    api = open_api(model=mock.vendor.thinker, reasoning_effort="low")
    request = HELLO | {"tools": TOOLS, "reasoning_effort": "low"}
    mock.answers(mock.vendor.reply(call=("add", {"a": 4711})))
    reply, _ = api.send(request, None)
    [call] = reply.tool_calls
    assert call["function"] == {"name": "add", "arguments": '{"a": 4711}'}
    assert reply.finish_reason == "tool_calls"
    assert "4711" not in json.dumps(reply.state), "the cache masks only the text and the calls"

    said = reply.as_message() | {"state": json.loads(json.dumps(reply.state))}
    result = {"role": "tool", "tool_call_id": call["id"], "content": "Too big", "is_error": True}
    api.send(request | {"messages": [*HELLO["messages"], said, result]}, None)

    sent = mock.requests[1].text
    assert "4711" in sent
    assert "Too big" in sent
    assert SIGNATURE in sent


@on(Responses, Anthropic, Google, Bedrock)
def test_a_tool_loop_goes_on_from_the_cache(project, mock):
    project.quiz(size=1)
    project.write("tools.py", "def add(a: int):\n    return a + 1\n")
    project.suite(agent=None, tools="../tools.py", cache="../cache", **named(mock))
    mock.answers(mock.vendor.reply(call=("add", {"a": 4711})), (413, {}, {}))
    assert project.run_here().report["counts"]["error"] == 1

    for calls in ((1, 1), (0, 2)):
        report = project.run_here().report
        assert (report["usage"]["calls"], report["usage"]["cached_calls"]) == calls
        assert report["total_correct"] == 1
    _, refused, answered = (request.text for request in mock.requests)
    assert refused == answered
    assert "4712" in answered


@on(*VENDORS)
def test_how_a_reply_ended(mock, open_api):
    api = open_api()
    mock.answers(*(mock.vendor.reply("So", end) for end in ("length", "filtered", "failed")))
    (cut, _), (filtered, _), (failed, billed) = (api.send(HELLO, None) for _ in range(3))
    assert cut[:2] == ("So", "length")
    assert (bool(filtered.failure), filtered.is_fault) == (True, False)
    assert (failed.is_fault, billed.output_tokens) == (True, 100)


@on(Responses, Anthropic, Google, Bedrock)
def test_a_200_without_a_reply_is_a_fault(mock, open_api):
    api = open_api()
    for body in ("", "{}", "null", "[]", "<html>Sign in", '{"error": {"message": "Busy"}}'):
        mock.answers(body)
        reply, tokens = api.send(HELLO, None)
        assert (reply.is_fault, tokens) == (True, None)
        assert body in reply.text
    mock.answers({"error": {"code": 429}})
    with pytest.raises(ServerFault, match="HTTP 429"):
        api.send(HELLO, None)


@on(*VENDORS)
def test_a_fault_is_passed_on_whole_and_never_retried(mock, open_api):
    api = open_api()
    for status in (400, 401, 429, 500, 503):
        mock.answers((status, {"message": "No."}, {"retry-after": "7"}))
        with pytest.raises(ServerFault, match=r"No\.") as raised:
            api.send(HELLO | form(), None)
        assert (raised.value.status, raised.value.retry_after) == (status, 7)
    mock.answers((200, "{", {"content-length": "99"}))
    with pytest.raises(ServerFault) as raised:
        api.send(HELLO, None)
    assert (raised.value.may_pass, raised.value.is_unreachable) == (True, False)
    assert len(mock.requests) == 6

    mock.__exit__()
    with pytest.raises(ServerFault) as raised:
        api.send(HELLO, None)
    assert raised.value.is_unreachable


@on(Responses, Azure, Anthropic, Google, Bedrock)
def test_a_redirect_is_not_followed(mock, open_api):
    with ProviderServer(mock.vendor) as other:
        mock.answers((307, "", {"location": other.url}))
        with pytest.raises(ServerFault, match=f"points to {other.url}"):
            open_api().send(HELLO, None)
        assert not other.requests


@on(Chat)
def test_chat_completions_follow_a_redirect_without_the_key(mock, open_api, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "my-own-key")
    with ProviderServer(mock.vendor) as other:
        mock.answers((307, "", {"location": other.url}))
        open_api().send(HELLO, None)
    assert ["my-own-key" in str(at.requests[0].headers) for at in (mock, other)] == [True, False]


@on(Responses, Bedrock)
def test_a_timeout(mock, open_api):
    over = threading.Event()
    mock.respond = lambda request: over.wait()
    with pytest.raises(AgentTimeout, match=r"0\.2 s"):
        open_api().send(HELLO, 0.2)
    over.set()


@on(Chat, Responses, Bedrock)
def test_calls_do_not_wait_for_each_other(mock, open_api):
    api, all_there = open_api(), threading.Barrier(110, timeout=60)

    def respond(request):
        all_there.wait()
        return mock.vendor.reply(request.text)

    def ask(number):
        messages = [{"role": "user", "content": f"<{number}>"}]
        return api.send(HELLO | {"messages": messages}, None)[0].text

    mock.respond = respond
    with ThreadPoolExecutor(all_there.parties) as pool:
        replies = list(pool.map(ask, range(all_there.parties)))
    assert all(f"<{number}>" in reply for number, reply in enumerate(replies))


@pytest.mark.parametrize(
    ("mock", "settings", "said"),
    [
        case(Responses, {"model": "gpt-5", "temperature": 0}, "not take `temperature: 0`"),
        case(Anthropic, {"model": "claude-sonnet-4-6", "reasoning_effort": "xhigh"}, "is max"),
        case(Google, {"model": "gemini-3-pro-preview", "reasoning_effort": "medium"}, "is low"),
        case(Anthropic, {"temperature": 0, "reasoning_effort": "low"}, "while it reasons"),
        case(Anthropic, {"model": "claude-opus-4-7", "temperature": 0}, "`temperature: 0`"),
        case(Google, {"model": "gemini-2.0-flash", "reasoning_effort": "low"}, "effort: low"),
        case(Google, {"model": "gemini-2.5-pro", "reasoning_effort": "none"}, "effort: none"),
        case(Google, {"reasoning_effort": "lots"}, "Use one of none, minimal"),
        case(Bedrock, {"model": "amazon.nova-pro-v1:0", "reasoning_effort": "low"}, "effort: low"),
    ],
    indirect=["mock"],
)
def test_a_setting_that_would_be_dropped_is_refused(mock, open_api, settings, said):
    with pytest.raises(ArenaError, match=said):
        open_api(**settings)
    assert not mock.requests


@pytest.mark.parametrize(
    ("mock", "status", "kind", "message", "said"),
    [
        case(Azure, 307, "", "", "Give the final URL"),
        case(Anthropic, 429, "", "enforced_spend_limit_reached", "quota is spent"),
        case(Anthropic, 400, "", "max_tokens is below thinking.budget_tokens", "higher max_tokens"),
        case(Anthropic, 400, "", "max_tokens: 99999 > 64000, the maximum allowed", "max_tokens"),
        case(Bedrock, 400, "", "The maximum tokens you requested exceeds 10000.", "max_tokens"),
        case(Google, 400, "", "It has a maxOutputTokens value of 99999", "this max_tokens"),
        case(Google, 400, "", "API_KEY_INVALID", "Check GOOGLE_API_KEY"),
        case(Bedrock, 403, "ExpiredTokenException", "Expired", "AWS's credentials"),
        case(Bedrock, 400, "", "The provided model identifier is invalid.", "Check the name"),
    ],
    indirect=["mock"],
)
def test_what_every_row_would_meet_stops_the_run(project, mock, status, kind, message, said):
    project.quiz(size=3)
    project.suite(agent=None, num_workers=1, **named(mock))
    mock.respond = lambda request: (status, {"message": message}, {"x-amzn-errortype": kind})
    assert said in " ".join(project.run_here().text.split())
    assert len(mock.requests) == 1


@on(Anthropic, Bedrock)
def test_claude_gets_a_limit(mock, open_api):
    open_api().send(HELLO, None)
    assert "16384" in mock.requests[0].text


@on(Anthropic)
def test_a_long_request_is_streamed_and_billed_as_any_other(mock, put):
    for settings in ({}, {"max_tokens": 30_000}, {"reasoning_effort": "low"}):
        record = put(**settings)
        assert (record.outcome, record.usage.cost) == ("passed", pytest.approx(Anthropic.cost))
    assert [json.loads(sent.text)["stream"] for sent in mock.requests] == [False, True, True]


@on(Anthropic)
@pytest.mark.parametrize("error", [None, "overloaded_error", "rate_limit_error"])
def test_a_stream_that_breaks_off_is_never_the_answer(mock, put, error):
    *start, _, _ = mock.vendor.events(mock.vendor.reply("yes"))
    ending = [{"type": "error", "error": {"type": error, "message": "Busy"}}] if error else []
    mock.answers(stream_of(start + ending), mock.vendor.reply("no"))
    assert (put(max_tokens=30_000).prediction, len(mock.requests)) == ("no", 2)


@on(Anthropic)
@pytest.mark.filterwarnings("error")
def test_a_deprecated_model_and_a_shortened_budget_are_cautions(mock, put):
    assert put(repeats=3, reasoning_effort="high", max_tokens=2000).outcome == "passed"
    deprecated, shortened = put.report["cautions"]
    assert "claude-sonnet-4-5 is deprecated" in deprecated
    assert "1,024 tokens, not the 16,384" in shortened


@on(Bedrock)
def test_bedrock_signs_with_credentials_and_asks_no_metadata_service(mock, open_api, monkeypatch):
    with ProviderServer(mock.vendor) as metadata:
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.url)
        monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
        open_api().send(HELLO, None)
        assert not metadata.requests
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
        monkeypatch.setenv(f"AWS_{name}", name)
    monkeypatch.setenv("AWS_REGION", "eu-west-3")
    open_api().send(HELLO, None)
    unsigned, signed = (request.headers["authorization"] for request in mock.requests)
    assert unsigned is None
    assert signed.startswith("AWS4-HMAC-SHA256 Credential=ACCESS_KEY_ID/")
    assert "/eu-west-3/bedrock/" in signed


@on(Responses, Anthropic)
def test_no_span_is_made(mock, open_api, monkeypatch):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from pydantic_ai import Agent, InstrumentationSettings

    tracing, spans = TracerProvider(), InMemorySpanExporter()
    tracing.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr("opentelemetry.trace._TRACER_PROVIDER", tracing)
    monkeypatch.setattr(Agent, "_instrument_default", InstrumentationSettings())
    open_api().send(HELLO, None)
    assert not spans.get_finished_spans()


@on(Responses)
def test_a_missing_extra_is_named(open_api, monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with pytest.raises(Unavailable, match=r"needs anthropic.*pytest-arena\[providers\]"):
        open_api(provider="anthropic")


@pytest.mark.parametrize(
    ("provider", "model", "is_known"),
    [
        ("azure", "Phi-4", True),
        ("azure", "my-deployment", False),
        ("bedrock", "eu.amazon.nova-pro-v1:0", True),
        ("google", "models/gemini-2.5-flash", True),
        ("anthropic", "Phi-4", False),
    ],
)
def test_prices_behind_a_gateway(provider, model, is_known):
    settings = ModelSettings(provider=provider, model=model)
    assert bool(price(settings, "http://127.0.0.1:8000", Tokens(input_tokens=9))) == is_known


@on(*VENDORS)
def test_turns_an_image_tools_and_a_schema_together(project, mock):
    project.table("rows.csv", [{"turns": '["First.", "Second."]', "photo": PIXELS, "label": "x"}])
    project.write("tools.py", "def add(a: int):\n    return a + 1\n")
    schema = form()["response_format"]["json_schema"]["schema"]
    reply = mock.vendor.reply
    mock.answers(reply(call=("add", {"a": 4711})), reply("Noted."), reply('{"shade": "red"}'))
    given = {"turns_column": "turns", "image_columns": ["photo"], "output_schema": schema}

    run = evaluate("rows.csv", scorers="exact", tools="tools.py", **given, **named(mock))

    [record] = open_run(run.folder).results()
    assert record.answer.output == {"shade": "red"}
    assert [(call.name, call.result) for call in record.answer.tool_calls] == [("add", "4712")]
    for each in ("First.", PIXELS, "4712", "Noted.", "Second."):
        assert each in mock.requests[2].text


@on(*VENDORS)
def test_a_key_that_comes_back_is_stored_nowhere(project, mock, monkeypatch):
    monkeypatch.setenv(mock.vendor.key[0], key := "short-secret")
    project.quiz(size=2)
    project.suite(agent=None, cache="../cache", **named(mock))
    mock.answers(mock.vendor.reply(f"You sent {key}"), (400, {"message": f"Bad {key}"}, {}))
    result = project.run_here()
    assert (result.report["counts"]["invalid"], result.report["counts"]["error"]) == (1, 1)
    assert key not in result.text
    files = [path for path in project.path.rglob("*") if path.is_file()]
    assert [path for path in files if key.encode() in path.read_bytes()] == []


@on(Google)
def test_each_part_of_a_continued_reply_is_billed(mock, open_api, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "its-other-name")
    api, start = open_api(), mock.vendor.reply("Once ")
    start["candidates"][0] |= {"finishReason": "CONTINUATION", "continuationToken": SIGNATURE}
    mock.answers(start, mock.vendor.reply("more"), start, (503, {}, {}))
    (whole, both), (broken, first) = api.send(HELLO, None), api.send(HELLO, None)
    assert (whole.text, both.output_tokens) == ("Once more", 200)
    assert (broken.is_fault, first.output_tokens) == (True, 100)
    assert mock.requests[0].headers["x-goog-api-key"] == "its-other-name"


@pytest.mark.engine
@pytest.mark.parametrize("provider", ["openai-responses", "azure", "anthropic"])
def test_a_real_model_server(project, require, provider):
    url = os.environ.get("ARENA_TEST_MODEL_URL")
    require(url, "A model server at ARENA_TEST_MODEL_URL")
    project.table("rows.csv", [{"turns": '["Tell a long story.", "Go on."]', "label": "red"}])
    model = {"provider": provider, "model": "smollm2", "base_url": url, "max_tokens": 8}

    run = evaluate("rows.csv", scorers="exact", turns_column="turns", **model)

    [record] = open_run(run.folder).results()
    assert (record.outcome, "token limit" in record.message) == ("invalid", True)
    assert (record.usage.calls, record.usage.output_tokens, record.usage.cost) == (1, 8, None)

    project.table("rows.csv", [{"turns": '["Hello.", "What is 2 + 2?"]', "label": "red"}])
    model |= {"max_tokens": 400, "temperature": 0}
    run = evaluate("rows.csv", scorers="exact", turns_column="turns", **model)
    assert (run.report["counts"]["wrong"], run.report["usage"]["calls"]) == (1, 2)


@on(Chat)
def test_the_address_by_which_replies_are_cached_keeps_its_slash(mock, open_api):
    assert [open_api(base_url=mock.url + end).url for end in ("", "/", "/v1")] == [
        mock.url + end for end in ("", "/", "/v1/")
    ]
