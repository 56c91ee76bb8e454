"""A trace in one form, whichever agent wrote it: a task, and the turns that follow."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, NamedTuple

from pytest_arena.core.records import Json
from pytest_arena.core.text import as_text
from pytest_arena.core.traces import Message, ToolCall, tool_calls_in
from pytest_arena.selector.fixtures import Source
from pytest_arena.selector.importing.edits import (
    fields_of,
    without_body,
    written_by,
    written_in_reply,
)
from pytest_arena.selector.importing.masking import masker
from pytest_arena.selector.importing.solutions import (
    added_by_patches,
    essence,
    submitted_lines,
    telling,
    without_solution,
)

#: Where an object may hold its messages.
MESSAGE_KEYS = ("messages", "history", "traj", "conversation")
_ROLES: dict[str, Source] = {"user": "user", "human": "user"}
_ROLES |= dict.fromkeys(("assistant", "agent", "ai", "model"), "agent")
#: Instructions, results that belong to their calls, and a submission.
_NO_TURNS = ("system", "developer", "tool", "exit")
_RESPONSE_ITEMS = ("function_call", "function_call_output", "reasoning")
#: The task, within the instructions that SWE-agent and mini-swe-agent put round it.
_TASK = re.compile(
    r"\A(?>.*?(?:^ISSUE:|\APlease solve this issue:|<pr_description>|The CTF challenge is))(.+?)"
    r"(?:^INSTRUCTIONS:|^You can execute bash commands|</pr_description>)",
    re.DOTALL | re.MULTILINE,
)
_CODE = re.compile(
    r"```[\w-]*\r?\n(.*?)```|<\w*bash\w*>((?:[^<]|<(?!\w*bash))*?)</\w*bash\w*>", re.DOTALL
)
#: A call as OpenHands and SWE-agent have a model write it, if that has no tools of its own.
_FUNCTION = re.compile(r"<function=([\w.-]+)>(.*?)(?:</function>|\Z)", re.DOTALL)
_PARAMETER = re.compile(r"<parameter=(\w+)>(.*?)(?:</parameter>|\Z)", re.DOTALL)
_OUTPUT_HEADING = re.compile(r"\A(?:OBSERVATION:|EXECUTION RESULT of \[[\w.-]+\]:)\s*")
_EXIT_STATUS = re.compile(r"<returncode>(-?\d{1,9})</returncode>")
_OUTPUT_TAG = re.compile(r"</?(?:output(?:_head|_tail)?|warning|elided_chars|exception)>")
_ERROR = re.compile(
    r"\A\W*(?i:error|fatal|exception)\b(?! *=)"
    r"|^Traceback \(most|^(?:FAILED\b|ERRORS?:)|^[\w.]+Error: "
    r"|: (?:command not found|No such file or directory|Permission denied)\s*$"
    r"|^=* ?[1-9]\d* failed\b",
    re.MULTILINE,
)


class Turn(NamedTuple):
    """What the user or the agent said. The agent's turn is a step, and has its calls' results."""

    role: Source
    text: str
    calls: list[ToolCall]


@dataclass(frozen=True)
class Trace:
    #: The file, and the place in it.
    origin: str
    #: Empty if the file does not say which task this is.
    task_id: str
    task: str
    #: All that the agent was told at the start, with its instructions.
    given: str
    turns: list[Turn]


def is_message(value: object) -> bool:
    return isinstance(value, dict) and (
        isinstance(value.get("role"), str)
        or value.get("type") in _RESPONSE_ITEMS
        or value.get("object") == "response"
    )


def messages_of(document: Json) -> list[Message]:
    """None at all if it is no trace."""
    for key in MESSAGE_KEYS:
        listed = parsed(document.get(key))
        if isinstance(listed, list) and (messages := [*filter(is_message, listed)]):
            break
    else:
        messages = []
    messages = [new for old in messages if not old.get("is_demo") for new in _as_chat(old)]
    steps = document.get("trajectory")
    if isinstance(steps, list) and (steps := [s for s in steps if _is_swe_agent_step(s)]):
        return [*_opening(messages), *map(_as_message, steps)]
    return messages


def trace_of(document: Json, origin: str) -> Trace:
    """Masked, and without its solution."""
    messages = messages_of(document)
    opening = _opening(messages)
    asked = "\n".join(_text(m) for m in opening if _ROLES.get(m["role"]) == "user")
    given = "\n".join([_text({"content": document.get("system")}), *map(_text, opening)])
    task = found[1] if (found := _TASK.search(asked)) else asked
    turns = [*_turns(messages[len(opening) :])]
    mask = masker(repr((origin, given, turns)))
    solution = telling(_submitted(document) | added_by_patches(_text(messages[-1])))
    solution |= _invented(given, turns)

    def clean(value: Any, hidden: set[str] = solution) -> Any:
        return _rewritten(value, lambda text, key: mask(without_solution(text, hidden), key))

    # An edit may copy a line from elsewhere. That stays where it was seen, but is not echoed.
    echoes = set(solution)

    def clean_call(call: ToolCall) -> ToolCall:
        echoes.update(telling(written_by(call)))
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
    shown = [essence(given)]

    def add(lines: set[str]) -> None:
        invented.update(line for line in telling(lines) if not any(line in s for s in shown))

    for role, text, calls in turns:
        if role == "agent":
            add(written_in_reply(text))
        else:
            shown.append(essence(text))
        for call in calls:
            add(written_by(call))
            shown += (essence(said) for _, said in fields_of(call.result))
    return invented


def _rewritten(value: Any, rewrite: Callable[[str, str], str], key: str = "") -> Any:
    """`rewrite` gets each text in a JSON value, and the name of its field."""
    if isinstance(value, dict):
        return {rewrite(k, ""): _rewritten(item, rewrite, k) for k, item in value.items()}
    if isinstance(value, list):
        return [_rewritten(item, rewrite, key) for item in value]
    return rewrite(value, key) if isinstance(value, str) else value


def parsed(value: object) -> Any:
    """The object or list that a text spells, or else the value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return json.loads(value, parse_constant=str)
    return value


def _opening(messages: list[Message]) -> list[Message]:
    """Up to the user's first words and whatever follows them at once. A greeting may come first."""
    has_asked = False
    for position, message in enumerate(messages):
        role = _ROLES.get(message["role"])
        if role == "agent" and (has_asked or tool_calls_in([message])):
            return messages[:position]
        has_asked |= role == "user"
    return messages


def _is_swe_agent_step(step: object) -> bool:
    return isinstance(step, dict) and "action" in step and "observation" in step


def _as_message(step: Json) -> Message:
    call = _shell(as_text(step["action"]), step["observation"])
    return {"role": "assistant", "content": step.get("thought"), "tool_calls": [call]}


def _shell(command: str, result: object) -> Json:
    return {"name": "bash", "arguments": {"command": command.strip()}, "result": result}


def _as_chat(message: Message) -> Iterator[Message]:
    """The Responses API's items, and older forms of a call, as Chat Completions has them."""
    kind = message.get("type")
    if message.get("object") == "response":
        items = [new for old in filter(is_message, message["output"]) for new in _as_chat(old)]
        calls = [call for item in items for call in item.get("tool_calls", ())]
        yield {"role": "assistant", "content": "\n".join(map(_text, items)), "tool_calls": calls}
    elif kind == "function_call":
        yield {"role": "assistant", "tool_calls": [message | {"id": message.get("call_id")}]}
    elif kind == "function_call_output" or message.get("role") == "function":
        content = message.get("output", message.get("content"))
        yield {"role": "tool", "tool_call_id": message.get("call_id"), "content": content}
    elif kind != "reasoning":
        chat = message | {"role": message["role"].strip().lower()}
        if call := message.get("function_call"):
            chat["tool_calls"] = [call]
        if ids := message.get("tool_call_ids"):
            chat["tool_call_id"] = ids[0]
        yield chat


def _text(message: Message) -> str:
    """Its words alone: no images, thinking, calls or results."""
    content = message.get("content")
    if not isinstance(content, list):
        return as_text(content)
    parts = (part.get("text") if isinstance(part, dict) else part for part in content)
    return "\n".join(filter(None, map(as_text, parts)))


def _turns(messages: list[Message]) -> Iterator[Turn]:
    answered = iter(tool_calls_in(messages))
    is_output = False
    for message, following in pairwise([*messages, Message()]):
        role, text = _ROLES.get(message["role"]), _text(message)
        calls = [*islice(answered, len(tool_calls_in([message])))]
        if role == "user" and not is_output:
            yield Turn(role, text, [])
        elif role is None and message["role"] not in _NO_TURNS:
            yield Turn("tool", text, [])
        is_output = False
        if role == "agent":
            # An agent that writes its calls as text gets their output from the "user".
            if not calls and (request := _call_in_text(message, following)):
                calls, is_output = tool_calls_in([{"tool_calls": [request]}]), True
            words = _CODE.sub("", _FUNCTION.sub("", text)) if calls else text
            yield Turn(role, words, [*map(_with_outcome, calls)])


def _call_in_text(step: Message, following: Message) -> Json | None:
    text, output = _text(step), _text(following)
    result = _OUTPUT_HEADING.sub("", output) if following.get("content") is not None else None
    if found := _FUNCTION.search(text):
        return {"name": found[1], "arguments": dict(_PARAMETER.findall(found[2])), "result": result}
    extra = step.get("extra")
    has_action = "action" in step or (isinstance(extra, dict) and "actions" in extra)
    has_output = "returncode" in output[:200] or _OUTPUT_HEADING.match(output)
    if (has_action or has_output) and (blocks := _CODE.findall(text)):
        return _shell("".join(blocks[-1]), result)
    return None


def _with_outcome(call: ToolCall) -> ToolCall:
    """With its output as text or JSON, and whether it failed. An exit status decides that."""
    result, status = call.result, None
    if isinstance(result, list) and all(_is_block(part) for part in result):
        result = _text({"content": result})
    result = parsed(result)
    if isinstance(result, str) and (found := _EXIT_STATUS.search(result[:1000])):
        result, status = _OUTPUT_TAG.sub("", result.replace(found[0], "", 1)), int(found[1])
    if isinstance(result, dict):
        status = result.get("returncode", result.get("exit_code"))
        has_error = bool(result.get("error"))
    else:
        has_error = isinstance(result, str) and bool(_ERROR.search(result))
    failed = call.failed or (has_error if status is None else status != 0)
    return ToolCall(call.name, call.arguments, result, failed)


def _is_block(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") in ("text", "input_text", "image")
