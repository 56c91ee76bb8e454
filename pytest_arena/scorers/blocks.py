"""Finding the JSON, the code or the list within a text."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from pytest_arena.records import Answer
from pytest_arena.scorers.replies import without_thinking

# Four spaces in, backticks are a part of the code, as in a docstring.
_FENCE = re.compile(r"( {0,3})(`{3,}+|~{3,}+)[ \t]*+([^`\s]*+)[^`]*")


class Block(NamedTuple):
    language: str
    text: str
    closed: bool


def fenced_blocks(text: str) -> Iterator[Block]:
    """Markdown's fenced blocks. A reply that was cut short leaves its last one open."""
    opening, lines = None, list[str]()
    for line in text.split("\n"):
        fence = _FENCE.fullmatch(line)
        if not opening:
            opening, lines = fence, []
        elif fence and not fence[3] and fence[2].startswith(opening[2]):
            yield Block(opening[3].lower(), "\n".join(lines), closed=True)
            opening = None
        else:
            lines.append(line.removeprefix(opening[1]))
    if opening:
        yield Block(opening[3].lower(), "\n".join(lines), closed=False)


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
        return answer.output
    with suppress(ValueError):
        return parse_json(answer.text)
    reply = without_thinking(answer.text).strip()
    blocks = [block.text for block in fenced_blocks(reply) if block.language in ("", "json")]
    for text in reversed(blocks):
        with suppress(ValueError):
            return parse_json(text)
    if reply.startswith("`") and reply.endswith("`"):  # a fence with no lines of its own
        return parse_json(reply.strip("`").removeprefix("json"))
    return parse_json(blocks[-1] if blocks else reply)
