"""A reply that comes in pieces, as server-sent events or as lines of JSON."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import httpx2

from pytest_arena.core.records import Json
from pytest_arena.core.text import one_line
from pytest_arena.core.traces import parsed
from pytest_arena.models.retries import NoAnswer

EVENT_STREAM = "text/event-stream"
_FIELD = r"(?:(?:data|event|id|retry)(?::|$)|:)"
_STRAY_LINE = re.compile(rf"^(?!{_FIELD}).+", re.MULTILINE)
_DATA = re.compile("^data:", re.MULTILINE)
_JSON_LINES = re.compile(r"ndjson|jsonl|json-lines|json-seq|stream\+json")
_TWO_OBJECTS = re.compile(r'\s*\{".*\}\s*\{"\w')
_SPACE = re.compile(r"[\s\x1e]*")  # RFC 7464 puts a record separator before each value
#: The event after which a server may leave it to the client to hang up.
LAST_EVENT = re.compile(
    rb"^(?:data: ?\[DONE\]|event: ?(?:done|end)(?:\r?\ndata:.*)?)\r?\n\r?\n\Z", re.MULTILINE
)

# The kinds of piece, as the common APIs and frameworks name them.
FILLERS = ("ping", "heartbeat", "keepalive", "keep-alive", "connected")
_TEXTS = (
    *("message", "data", "token", "delta", "chunk", "text", "content"),
    *("answer", "reply", "response", "result", "output", "final"),
)
_ERRORS = ("error", "exception", "failed", "abort", "run_error", "response.failed")
_ENDS = (
    *("done", "end", "close", "complete", "finish", "message_end"),
    *("message_stop", "response.completed", "response.incomplete", "run_finished"),
)
#: The first piece of a protocol that always says when it has ended.
_STARTS = ("message_start", "response.created", "run_started", "text-start")
#: What a stream of plain text sends in place of a kind.
_MARK = re.compile(r"\[(DONE|END)\]\s*\Z|\[(ERROR)\]")
#: A piece of up to this length may start with the one before it by chance, as "10" after "1".
_SHORT_PIECE = 4


class Piece(NamedTuple):
    #: The name of its event, or else what its JSON calls it.
    kind: str
    text: str
    #: Its JSON, or else its text.
    value: Any

    @property
    def is_error(self) -> bool:
        return self.kind.lower() in _ERRORS

    @property
    def is_end(self) -> bool:
        is_done = isinstance(self.value, dict) and self.value.get("done") is True
        return is_done or self.kind.lower() in _ENDS

    def with_kind(self) -> Json:
        """Its JSON, or its text as `data`, with its kind as `event`."""
        if isinstance(self.value, dict):
            return {"event": self.kind} | self.value
        text = self.value if isinstance(self.value, str) else self.text
        return {"event": self.kind, "data": text}


def pieces_of(text: str, media_type: str) -> list[Piece] | None:
    """None if the reply is no stream. Many services do not declare theirs, so its form decides."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n")
    if _has_events(lines, is_declared=media_type == EVENT_STREAM):
        return _events(lines)
    if _JSON_LINES.search(media_type) or _TWO_OBJECTS.match(lines):
        return [*_json_values(text)]
    return None


def has_broken_off(pieces: list[Piece]) -> bool:
    """Whether the stream is of a kind that says when it has ended, and has not."""
    return any(map(_promises_an_end, pieces)) and not any(piece.is_end for piece in pieces)


def plain_text(pieces: list[Piece]) -> str:
    """The text of a stream whose pieces are text themselves."""
    if len({piece.kind for piece in pieces if not piece.is_end}) > 1:
        # Beside named events, an unnamed one may be only a greeting.
        pieces = [p for p in pieces if p.kind != "message" or p.text not in FILLERS]
    said = [p for p in pieces if p.text and not _MARK.match(p.text)]
    pieces = [p for p in said if p.kind.lower() in _TEXTS and not p.is_end] or said
    if records := [p for p in pieces if isinstance(p.value, dict) and p.value]:
        raise NoAnswer(
            "the reply is a stream of JSON. Set the agent's `answer` to where the text is in a "
            f"piece such as {one_line(records[len(records) // 2].text, 200)}"
        )
    is_quoted = all(isinstance(piece.value, str) and piece.value != piece.text for piece in pieces)
    return joined([piece._replace(text=piece.value) if is_quoted else piece for piece in pieces])


def joined(parts: list[Piece]) -> str:
    """The parts' texts as one. Some services send the whole text again, or all of it so far."""
    parts = [part for part in parts if part.text]
    if len(parts) < 2:
        return "".join(part.text for part in parts)
    *earlier, last = parts
    so_far = "".join(part.text for part in earlier)
    is_long = len(last.text) > _SHORT_PIECE
    is_apart = last.is_end or last.kind != earlier[-1].kind
    repeats_all = last.text.strip() == so_far.strip()
    is_summary = repeats_all and (is_apart or (is_long and len(earlier) > 1))
    grows = all(after.text.startswith(before.text) for before, after in pairwise(parts))
    if is_summary or (grows and is_long and last.text != parts[0].text):
        return last.text
    if len(kinds := dict.fromkeys(part.kind for part in parts)) > 1:
        raise NoAnswer(
            f"the stream has text in pieces of the kinds {', '.join(kinds)}. Say which is the "
            f"answer, as in `answer: \"event == '{last.kind}' && ...\"`"
        )
    return so_far + last.text


def _has_events(text: str, *, is_declared: bool) -> bool:
    if is_declared:  # some services declare events and then stream bare text
        return bool(_DATA.search(text) or re.match(rf"\s*{_FIELD}", text))
    is_framed = text.endswith("\n\n") or "\n\ndata: " in text
    return bool(is_framed and re.match(rf"\s*{_FIELD}", text) and _DATA.search(text))


def _events(text: str) -> list[Piece]:
    # httpx2 would skip a stray line or an unfinished event, and its words would be lost.
    if stray := _STRAY_LINE.search(text):
        raise NoAnswer(
            f"the stream has a line that is part of no event: {one_line(stray[0], 200)!r}. "
            "The service must start each line of a text with `data: `"
        )
    whole = httpx2.Response(
        200,
        headers={"content-type": EVENT_STREAM},
        text=f"{text}\n\n",
        request=httpx2.Request("GET", ""),
    )
    events = httpx2.EventSource(whole, max_event_size=None)
    pieces = [_piece(event.data, parsed(event.data), event.event) for event in events]
    is_unfinished = _DATA.search(text.rpartition("\n\n")[2])
    if is_unfinished and not (pieces[-1].is_end or isinstance(pieces[-1].value, dict)):
        raise NoAnswer("the stream broke off within an event, which must end with a blank line")
    return [piece for piece in pieces if piece.kind.lower() not in FILLERS]


def _json_values(text: str) -> Iterator[Piece]:
    decoder, end = json.JSONDecoder(parse_constant=str), 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            said = one_line(text[start : start + 300])
            raise NoAnswer(f"the stream has a piece that is not JSON: {said}") from None
        yield _piece(text[start:end], value, "message")


def _piece(text: str, value: Any, event: str) -> Piece:
    if not isinstance(value, dict):
        mark = _MARK.match(text)
        return Piece((mark[1] or mark[2]).lower() if mark else event, text, value)
    if event == "message":  # the name of an event that has none
        names = (value[key] for key in ("type", "event") if isinstance(value.get(key), str))
        event = next(names, event)
    return Piece(event, text, value)


def _promises_an_end(piece: Piece) -> bool:
    match piece.value:
        case {"choices": [{"delta": _}, *_]} | {"candidates": [{"content": _}, *_]}:
            return True
        case {"done": False}:
            return True
    return piece.kind.lower() in _STARTS
