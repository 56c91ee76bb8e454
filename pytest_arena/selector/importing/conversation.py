"""A trace as a task and the turns that follow, with its secrets and its solution taken out."""

import re
from dataclasses import dataclass
from typing import Any

from pytest_arena.core.records import Json
from pytest_arena.core.text import as_text
from pytest_arena.core.traces import ToolCall
from pytest_arena.selector.importing.edits import without_body, written_by, written_in_reply
from pytest_arena.selector.importing.json_values import fields_of, rewritten
from pytest_arena.selector.importing.masking import masker
from pytest_arena.selector.importing.messages import (
    MESSAGE_KEYS,
    ROLES,
    messages_of,
    opening_of,
    text_of,
)
from pytest_arena.selector.importing.solutions import (
    added_by_patches,
    revealing,
    skeleton,
    submitted_lines,
    without_solution,
)
from pytest_arena.selector.importing.turns import Turn, turns_of

#: The task, within the instructions that SWE-agent and mini-swe-agent put round it.
_TASK = re.compile(
    r"\A(?>.*?(?:^ISSUE:|\APlease solve this issue:|<pr_description>|The CTF challenge is))(.+?)"
    r"(?:^INSTRUCTIONS:|^You can execute bash commands|</pr_description>)",
    re.DOTALL | re.MULTILINE,
)


@dataclass(frozen=True)
class Trace:
    #: The name of its file, and its place there.
    origin: str
    #: Empty if the file does not say which task this is.
    task_id: str
    task: str
    #: All that the agent was told at the start, with its instructions.
    given: str
    turns: list[Turn]


def trace_of(document: Json, origin: str) -> Trace:
    messages = messages_of(document)
    opening = opening_of(messages)
    asked = "\n".join(text_of(m) for m in opening if ROLES.get(m["role"]) == "user")
    given = "\n".join([text_of({"content": document.get("system")}), *map(text_of, opening)])
    task = found[1] if (found := _TASK.search(asked)) else asked
    turns = [*turns_of(messages[len(opening) :])]
    mask = masker(repr((origin, given, turns)))
    solution = revealing(_submitted(document) | added_by_patches(text_of(messages[-1])))
    solution |= _invented(given, turns)

    def clean(value: Any, hidden: set[str] = solution) -> Any:
        return rewritten(value, lambda text, key: mask(without_solution(text, hidden), key))

    # An edit may write a line that the agent had been shown. It stays where it was shown, but is
    # taken out of the results from that edit on, which would repeat it.
    echoes = set(solution)

    def clean_call(call: ToolCall) -> ToolCall:
        echoes.update(revealing(written_by(call)))
        arguments, result = clean(without_body(call)), clean(call.result, echoes)
        return ToolCall(call.name, arguments, result, call.failed)

    return Trace(
        origin=mask(origin, ""),
        task_id=mask(as_text(document.get("task_id")), ""),
        task=clean(task).strip(),
        given=clean(given),
        turns=[Turn(role, clean(text), [*map(clean_call, calls)]) for role, text, calls in turns],
    )


def _submitted(document: Json) -> set[str]:
    """The lines of the submission, and of any patch that is stored beside the messages."""
    beside = {key: v for key, v in document.items() if key not in (*MESSAGE_KEYS, "trajectory")}
    lines: set[str] = set()
    for key, text in fields_of(beside):
        if key == "submission":
            lines |= submitted_lines(text)
        elif key.endswith("patch"):
            lines |= added_by_patches(text)
    return lines


def _invented(given: str, turns: list[Turn]) -> set[str]:
    """The lines that the agent's edits write, and that it had not been shown before."""
    invented: set[str] = set()
    shown = [skeleton(given)]

    def add(lines: set[str]) -> None:
        invented.update(line for line in revealing(lines) if not any(line in s for s in shown))

    for role, text, calls in turns:
        if role == "agent":
            add(written_in_reply(text))
        else:
            shown.append(skeleton(text))
        for call in calls:
            add(written_by(call))
            shown += (skeleton(said) for _, said in fields_of(call.result))
    return invented
