"""A conversation as the page tells it: who said what, and each tool call with its result."""

import re
from collections.abc import Iterator, Sequence
from itertools import count

from pytest_arena.core.message_parts import IMAGE, Part
from pytest_arena.core.records import Answer, Record
from pytest_arena.core.text import as_text
from pytest_arena.core.thinking import without_thinking
from pytest_arena.core.traces import Message, paired, readable, with_calls

#: A role and its words, or else the place of a tool call among the answer's.
Turn = tuple[str, str] | int
_USUAL_KEYS = {"role", "content", "tool_calls", "name", "id"}
_OUTER_TAGS = re.compile(r"\A<\w+>|</\w+>\Z")


def turns_of(record: Record, answer: Answer) -> list[Turn]:
    """`thinking` is a role too."""
    messages: Sequence[Message] = record.transcript or ()
    if answer.messages and answer.messages != messages:
        messages = _sources_of(record) or messages
    return _in_usual_form(messages, answer) or list(_turns_in(messages, answer))


def _in_usual_form(messages: Sequence[Message], answer: Answer) -> list[Turn] | None:
    """Words, with calls and results as OpenAI has them. These need not be taken apart again."""
    turns: list[Turn] = []
    calls = results = 0
    for message in messages:
        role, text = message.get("role"), message.get("content") or ""
        if role == "tool" and answer.tool_calls:
            results += 1
            continue
        made = message.get("tool_calls") or []
        if not (isinstance(role, str) and isinstance(text, str) and isinstance(made, list)):
            return None
        if not message.keys() <= _USUAL_KEYS:
            return None
        turns += _said(role, text)
        if made:
            turns += range(calls, calls := calls + len(made))
    answered = sum(call.result is not None for call in answer.tool_calls) if results else 0
    return turns if (calls, results) == (len(answer.tool_calls), answered) else None


def _sources_of(record: Record) -> list[Message] | None:
    """The messages that its transcript was made from, unless the domain gave that."""
    said = [m for c in record.calls if c.is_of_answer for m in c.answer.messages]
    shown = record.transcript or []
    return said if len(shown) == len(said) and shown[-1:] == readable(said[-1:]) else None


def _turns_in(messages: Sequence[Message], answer: Answer) -> Iterator[Turn]:
    parts = paired(_with_reasoning(messages))
    if [p.name for p, _ in parts if p.kind == "call"] != [c.name for c in answer.tool_calls]:
        parts = paired(with_calls(messages, answer.tool_calls))
    places = count()
    for part, call in parts:
        if part.kind == "call":
            yield next(places)
        elif call is None:
            yield from _said(_role_of(part), as_text(part.content))


def _with_reasoning(messages: Sequence[Message]) -> Iterator[Message]:
    """Servers of OpenAI's form put it beside a message's content."""
    for message in messages:
        if "role" in message and (text := message.get("reasoning_content")):
            yield {"type": "reasoning", "text": text}
        yield message


def _role_of(part: Part) -> str:
    if part.kind == "aside" and part.content != IMAGE:
        return "thinking" if part.role == "assistant" else "attached"
    return "other" if part.kind == "unread" else part.role


def _said(role: str, text: str) -> list[Turn]:
    if role != "assistant" or (reply := without_thinking(text)) == text:
        return [(role, text)] if text else []
    # Reasoning in the midst of a reply is shown with the words round it.
    thinking = _OUTER_TAGS.sub("", text.removesuffix(reply).strip()).strip()
    return [(who, said) for who, said in (("thinking", thinking), (role, reply)) if said]
