"""A trace's messages as turns, in which each call has its result and whether it failed."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from pytest_arena.core.records import Json
from pytest_arena.core.traces import Message, ToolCall, tool_calls_in
from pytest_arena.selector.fixtures import Source
from pytest_arena.selector.importing.json_values import parsed
from pytest_arena.selector.importing.messages import ROLES, shell_call, text_of

#: The roles that make no turn: instructions, results that belong to their calls, and a submission.
_NO_TURNS = ("system", "developer", "tool", "exit")
#: A command in a code fence, or in tags such as <execute_bash>.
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


def turns_of(messages: list[Message]) -> Iterator[Turn]:
    answered = iter(tool_calls_in(messages))
    is_output = False  # whether this message is the result of the call before
    for message, following in pairwise([*messages, Message()]):
        role, text = ROLES.get(message["role"]), text_of(message)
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
    """The call that the agent wrote into its reply, with the next message as its result."""
    text, output = text_of(step), text_of(following)
    result = _OUTPUT_HEADING.sub("", output) if following.get("content") is not None else None
    if found := _FUNCTION.search(text):
        return {"name": found[1], "arguments": dict(_PARAMETER.findall(found[2])), "result": result}
    extra = step.get("extra")
    has_action = "action" in step or (isinstance(extra, dict) and "actions" in extra)
    has_output = "returncode" in output[:200] or _OUTPUT_HEADING.match(output)
    if (has_action or has_output) and (blocks := _CODE.findall(text)):
        return shell_call("".join(blocks[-1]), result)
    return None


def _with_outcome(call: ToolCall) -> ToolCall:
    """With its output as text or JSON, and whether it failed. An exit status decides that."""
    result, status = call.result, None
    if isinstance(result, list) and all(_is_block(part) for part in result):
        result = text_of({"content": result})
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
