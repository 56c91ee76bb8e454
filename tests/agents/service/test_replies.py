"""What is read from a service's reply. The replies are model-written, in the vendors' forms."""

import json

import pytest

from pytest_arena.agents.service.replies import answer_in
from pytest_arena.core.settings import HttpSettings
from pytest_arena.metering.tally import Tally, active
from pytest_arena.models.retries import NoAnswer

SSE, NDJSON, JSON = "text/event-stream", "application/x-ndjson", "application/json"
HTML, TEXT = "text/html", "text/plain"
PARTS, WHOLE = ("We guar", "antee", " it."), "We guarantee it."
DELTA = "choices[0].delta.content"


def read(reply, media_type, answer=None, messages=None):
    text = reply if isinstance(reply, str) else json.dumps(reply)
    return answer_in(text, media_type, HttpSettings(answer=answer, messages=messages))


def events(*pieces):
    """Each piece is its data, or its event's name and its data."""
    frames = ""
    for piece in pieces:
        name, data = piece if isinstance(piece, tuple) else ("", piece)
        frames += f"event: {name}\n" if name else ""
        frames += f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
    return frames


def lines(*values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def chunk(text=None, reason=None):
    return {"choices": [{"delta": {"content": text}, "finish_reason": reason}]}


def typed(kind, *texts):
    return [{"type": kind, "text": text} for text in texts]


def anthropic(reason="end_turn"):
    return [
        {"type": "message_start", "message": {"usage": {"input_tokens": 9, "output_tokens": 1}}},
        *({"type": "content_block_delta", "delta": {"text": part}} for part in PARTS),
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 4}},
        {"type": "message_stop"},
    ]


CHUNKS, TOKENS = [*map(chunk, PARTS)], [{"text": part} for part in PARTS]
OLLAMA = [{"response": part, "done": False} for part in PARTS]
THINKING = [*typed("thinking", "Hm."), *typed("token", *PARTS)]
STREAMS = {
    "text": (events(*PARTS), SSE, None),
    "comments": (f": hi\n\nretry: 5\n\n{events(*PARTS, ('ping', 'now'))}: bye", SSE, None),
    "CRLF": (events(*PARTS, "[DONE]").replace("\n", "\r\n").strip(), SSE, None),
    "undeclared": (events(*PARTS), HTML, None),
    "bare": (WHOLE, SSE, None),
    "quoted": (events(("metadata", {"id": 1}), *(("data", f'"{p}"') for p in PARTS)), SSE, None),
    "named": (events(("status", "Wait"), *(("token", p) for p in PARTS), ("end", "!")), SSE, None),
    "greeting": (events("connected", *(("word", p) for p in PARTS)), SSE, None),
    "chosen text": (events("Hi", *(("a", p) for p in PARTS)), SSE, "event == 'a' && data"),
    "chosen JSON": (events(*THINKING), SSE, "event == 'token' && text"),
    "OpenAI": (events(*CHUNKS, chunk(reason="stop"), {"choices": []}, "[DONE]"), SSE, DELTA),
    "Anthropic": (events(*anthropic()), SSE, "delta.text"),
    "Ollama": (lines(*OLLAMA, {"response": "", "done": True}), NDJSON, "response"),
    "undeclared lines": (lines(*TOKENS), JSON, "text"),
    "no line breaks": (lines(*TOKENS).replace("\n", ""), TEXT, "text"),
    "said again": (events(*TOKENS, {"text": WHOLE}), SSE, "text"),
    "all so far": (lines({"t": "We"}, {"t": "We guar"}, {"t": WHOLE}), NDJSON, "t"),
    "a tool fails": (events({"type": "tool_result", "error": "gone"}, *TOKENS), SSE, "text"),
}


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_gives_its_whole_text(name):
    answer = read(*STREAMS[name])
    assert (answer.output, answer.invalid) == (WHOLE, "")


@pytest.mark.parametrize(
    ("stream", "path", "output"),
    [
        (events("1", "10"), None, "110"),
        (events("1", "2", "12"), None, "1212"),
        (events(*["again "] * 3), None, "again " * 3),
        (events("1.", "10"), None, "1.10"),
        ("data: a\ndata: b\u2028c\n\n", None, "a\nb\u2028c"),
        (events(*typed("token", "5"), *typed("final", "5")), "text", "5"),
        (events({"step": 1}, {"result": {"sum": 0}}), "result", {"sum": 0}),
        (events({"step": 1}, {"safe": False}), "safe", False),
    ],
)
def test_pieces_are_taken_as_they_are(stream, path, output):
    assert read(stream, SSE, path).output == output


BAD_STREAMS = {
    "error event": (events(*PARTS, ("error", "Overloaded")), SSE, None, "error: Overloaded"),
    "error mark": (events(*PARTS, "[ERROR] Overloaded"), SSE, None, "Overloaded"),
    "error piece": (events(*CHUNKS, {"error": {"code": 1}}, "[DONE]"), SSE, DELTA, "an error"),
    "error line": (lines(*OLLAMA, {"error": "No memory"}), NDJSON, "response", "No memory"),
    "error type": (events(*TOKENS, {"type": "RUN_ERROR"}), SSE, "text", "RUN_ERROR"),
    "error reason": (events(*CHUNKS, chunk(reason="error")), SSE, DELTA, "broke off"),
    "error in words": (events(*TOKENS, "It failed"), SSE, "text", "not JSON: It failed"),
    "no [DONE]": (events(*CHUNKS), SSE, DELTA, "broke off"),
    "no stop": (events(*anthropic()[:-2]), SSE, "delta.text", "broke off"),
    "never done": (lines(*OLLAMA), NDJSON, "response", "broke off"),
    "half an event": (events(*PARTS)[:-4], SSE, None, "broke off"),
    "half a line": (lines(*TOKENS)[:-4], TEXT, None, "not JSON"),
    "stray line": (events("We", "\nguarantee"), SSE, None, "part of no event: 'guarantee'"),
    "no path": (events(*TOKENS), SSE, None, "Set the agent's `answer`"),
    "no path in lines": (lines(*TOKENS), NDJSON, None, "Set the agent's `answer`"),
    "wrong path": (events(*TOKENS), SSE, "token", "nothing at `token`"),
    "two kinds": (events(*THINKING), SSE, "text", "kinds thinking, token"),
    "two events": (events(("progress", "9%"), ("done", "5")), SSE, None, "kinds progress, done"),
    "no texts": (events(*CHUNKS, "[DONE]"), SSE, "choices[0]", "only texts can be joined"),
    "pings alone": (": ping\n\n", SSE, None, "no text"),
}
SORRY = {"message": "Try later"}
BAD_REPLIES = {
    "page": ("\n<!DOCTYPE html><title>Sign in</title>", HTML, None, "web page"),
    "form": ("<h1>Sign in</h1><input type='password'>", HTML, None, "web page"),
    "picture": ("PNG", "image/png", None, "no text"),
    "blank": (" \n", TEXT, None, "empty"),
    "GraphQL": ({"data": None, "errors": [SORRY]}, JSON, None, "an error"),
    "partly GraphQL": ({"data": {"ask": "We"}, "errors": [SORRY]}, JSON, "data.ask", "an error"),
    "status": ({"status": "error"} | SORRY, JSON, "message", "an error"),
    "success": ({"success": False} | SORRY, JSON, None, "an error"),
    "code": ({"code": 401} | SORRY, JSON, None, "an error"),
    "apology": ({"text": "Sorry!", "error": "timeout"}, JSON, "text", "an error"),
    "error as text": ({"error": "busy"}, TEXT, None, "an error"),
    "ticket": ({"job_id": 7, "status": "pending"}, JSON, None, "ticket"),
    "draft": ({"task_id": 7, "state": "RUNNING", "text": "We"}, JSON, "text", "ticket"),
    "function": ({}, JSON, "join('', parts)", "nothing at"),
}


@pytest.mark.parametrize("name", BAD_STREAMS | BAD_REPLIES)
def test_what_is_not_the_answer_is_named(name):
    *reply, said = (BAD_STREAMS | BAD_REPLIES)[name]
    with pytest.raises(NoAnswer) as raised:
        read(*reply)
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("reply", "media_type"),
    [
        ("<!DOCTYPE html><input type=password>", TEXT),
        ("Like so:\n```html\n<input type=password>\n```", HTML),
        ("<b>Oslo</b>", HTML),
        ("data: 5", TEXT),
        ("null", TEXT),
        ("id: 7\n\ndata:\n  city: Oslo\n", TEXT),
        ('{"sum": 1.10}', TEXT),
        ({"ok": False}, JSON),
        ({"id": 7, "status": "pending"}, JSON),
        ({"errors": [SORRY], "corrected": "Try later."}, JSON),
        ({"code": 'f({"a": 1}) {"b": 2}', "error": None}, JSON),
        ({"turns": [{"finish_reason": "length"}], "text": "Oslo"}, JSON),
    ],
)
def test_an_answer_may_look_like_something_else(reply, media_type):
    answer = read(reply, media_type)
    assert (answer.output, answer.invalid) == (reply, "")


def test_what_the_path_names_is_the_answer():
    assert read({"status": "error"}, JSON, "status").output == "error"
    assert read({"error": "a typo"}, JSON, "error").output == "a typo"


@pytest.mark.parametrize(
    "reply",
    [
        (chunk("We", "length"), JSON, DELTA),
        (chunk(None, "length"), JSON, DELTA),
        ({"candidates": [{"finishReason": "MAX_TOKENS"}]}, JSON),
        ({"text": "We", "incomplete_details": {"reason": "max_output_tokens"}}, JSON, "text"),
        (events(*CHUNKS, chunk(reason="length"), "[DONE]"), SSE, DELTA),
        (events(*anthropic("max_tokens")), SSE, "delta.text"),
        (lines(*OLLAMA, {"done": True, "done_reason": "length"}), NDJSON, "response"),
        (chunk("We", "model_length"), JSON, DELTA),
    ],
    ids=range(8),
)
def test_a_reply_that_was_cut_off_is_invalid(reply):
    assert "token limit" in read(*reply).invalid


@pytest.mark.parametrize("reason", ["content-filter", "guardrail_intervened", "RECITATION"])
def test_a_reply_that_was_withheld_is_invalid(reason):
    assert "withheld" in read({"text": "Sorry", "stopReason": reason}, JSON, "text").invalid


def test_a_streams_tokens_are_counted_once():
    token = active.set(tally := Tally(None, "agent"))
    read(events(*anthropic()), SSE, "delta.text")
    active.reset(token)
    assert [(usage.input_tokens, usage.output_tokens) for usage in tally.close()] == [(9, 4)]


def test_a_stream_gives_its_new_messages_or_all_so_far():
    one, two = ({"role": "assistant", "content": text} for text in ("Wait.", "Done."))
    for second in ([two], [one, two]):
        stream = events({"log": [one]}, {"log": second}, {"text": "Done."})
        assert read(stream, SSE, "text", "log").messages == [one, two]
