"""Finding the JSON, the code or the list within a text."""

import json
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from pytest_arena.core.records import Answer
from pytest_arena.core.thinking import without_thinking_in

_OPENING = re.compile(
    r"(?P<lead>(?:[^`]|`[^`]++`(?!`))*?)(?P<fence>`{3,}+|(?<![^ ])~{3,}+)"
    r"[ \t]*+(?P<language>[\w+#.-]*+)(?P<rest>.*)"
)
#: Of a list or a quotation.
_MARGIN = re.compile(r"[ >]*+(?:(?:[-*]|\d+[.)]) +)?")
# Four spaces in, backticks are a part of the code, as in a docstring.
_CLOSING = re.compile(r"(?: {0,3}|(?!\s*+[#`])(?P<code>[^`]*+)(?=`++\s*$))(?P<fence>`{3,}+|~{3,}+)")
_STARTS_CODE = re.compile(r"\s*(?:(?:async|class|def|from|import) |[@\[]|\{(?!\.))")


class Block(NamedTuple):
    language: str
    text: str
    closed: bool


def fenced_blocks(text: str) -> Iterator[Block]:
    """Markdown's fenced blocks, also where a fence shares its line with prose or with code."""
    lines = deque(text.split("\n"))
    while lines:
        if (opening := _OPENING.fullmatch(lines.popleft())) and _opens_a_block(opening):
            yield _block(opening, lines)


def _opens_a_block(opening: re.Match[str]) -> bool:
    lead, rest = opening["lead"], opening["rest"]
    if opening["fence"] in rest:
        return bool(opening["language"] and _STARTS_CODE.match(rest))
    if lead in ("", " ", "  ", "   "):
        return True
    is_announced = opening["language"] or lead.rstrip().endswith((":", ".", "!"))
    return bool(is_announced and (not rest.strip() or _STARTS_CODE.match(rest)))


def _block(opening: re.Match[str], lines: deque[str]) -> Block:
    """It takes its own lines from `lines`. A reply that was cut short leaves it open."""
    language, fence, lead = opening["language"].lower(), opening["fence"], opening["lead"]
    margin = re.sub("[^>]", " ", lead) if _MARGIN.fullmatch(lead) else ""
    first, closed, _ = opening["rest"].partition(fence)
    body = [first.strip()] if _STARTS_CODE.match(first) else []
    while lines and not closed:
        line = lines.popleft()
        line = "" if margin and line == margin.rstrip() else line.removeprefix(margin)
        closing = _CLOSING.match(line)
        if (
            closing
            and closing["fence"].startswith(fence)
            and not line[closing.end() :][:1].isalnum()
        ):
            closed = fence
            body += [closing["code"]] if closing["code"] else []
            lines.appendleft(line[closing.end() :])
        else:
            body.append(line)
    return Block(language, "\n".join(body), bool(closed))


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse)


def parse_json(text: str) -> Any:
    """Raises ValueError for all that is not strict JSON."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def json_of(answer: Answer) -> Any:
    """A structured output, or the JSON that the text is or has in a fence. Raises ValueError."""
    if not isinstance(answer.output, str | None):
        return without_thinking_in(answer.output)
    with suppress(ValueError):
        return parse_json(answer.text)
    reply = answer.text.strip()
    blocks = [block.text for block in fenced_blocks(reply) if block.language in ("", "json")]
    for text in reversed(blocks):
        with suppress(ValueError):
            return parse_json(text)
    if reply.startswith("`") and reply.endswith("`"):  # a fence with no lines of its own
        return parse_json(reply.strip("`").removeprefix("json"))
    return parse_json(blocks[-1] if blocks else reply)
