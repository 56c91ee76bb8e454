"""The `code` scorer."""

import keyword
import os
import re
import secrets
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import Field

from pytest_arena.data.formats.cells import list_in
from pytest_arena.errors import BadValue
from pytest_arena.records import Score
from pytest_arena.sandbox import python_folders
from pytest_arena.scorers.blocks import fenced_blocks
from pytest_arena.scorers.context import Context, Needs, invalid, quote
from pytest_arena.scorers.keys import TextOrFile
from pytest_arena.scorers.replies import without_thinking
from pytest_arena.text import one_line

MEMORY_MB = 4096

_NAME = r"[^\W\d]\w*(?:[ .-]\w+)*"
_PLACEHOLDER = re.compile(rf"\{{(\{{{_NAME}\}})\}}|\{{({_NAME})\}}")
_DEFINITION = re.compile(r"^(?:def|async def|class) ", re.MULTILINE)
# Elsewhere, a reasoning tag is likely to be a string in the code.
_HAS_REASONING = re.compile(r"\A\s*(?:[<◁]|\[THINK)|^</think>|</think>$", re.MULTILINE)
_LINE_BREAK = re.compile(r"\r\n?|\n")
_PYTHON = ("python", "python3", "py")
_RUNNER = Path(__file__).with_name("program_runner.py")
# More programs than processors would slow each other down, and fail by the clock.
_slots = threading.Semaphore(os.cpu_count() or 1)


def code(
    context: Context,
    *,
    program: TextOrFile,
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 10.0,
) -> Score:
    """For Python that has tests, as in HumanEval and MBPP."""
    answer = _code_in(context.text)
    if not answer.strip():
        return invalid(
            f"read no Python in {quote(context.text)}, wanted code that passes the tests"
        )
    source, first_line = _fill(program, context.sample.row, answer)
    last_line = first_line + len(_LINE_BREAK.findall(answer.rstrip("\r\n")))
    token = secrets.token_hex(16)
    with _slots, TemporaryDirectory(prefix="arena-code-", ignore_cleanup_errors=True) as folder:
        Path(folder, "program.py").write_bytes(source.encode(errors="replace"))
        Path(folder, "token").write_text(token, encoding="ascii")
        runner = _RUNNER.read_text(encoding="utf-8")
        finished = context.sandbox().run(
            [sys.executable, "-c", runner, str(first_line), str(last_line)],
            workdir=Path(folder),
            readable=python_folders(),
            env={"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1"},
            timeout=timeout,
            memory_mb=MEMORY_MB,
        )
    if token in finished.output:
        return Score(1, reason="the tests passed")
    if finished.exceeded:
        return Score(0, reason=f"the program was stopped at {finished.exceeded}")
    if not finished.returncode:
        return Score(0, reason="the program exited before the tests ended")
    cause = one_line(finished.output.strip().rpartition("\n")[2], 300)
    return Score(0, reason=f"the tests failed: {cause or f'exit status {finished.returncode}'}")


def code_needs(*, program: str, **keys: object) -> Needs:
    names = [name for match in _PLACEHOLDER.finditer(program) if (name := _name(match))]
    if names.count("answer") != 1:
        raise BadValue("`program` must hold {answer} once, where the agent's code goes.", "program")
    at = names.index("answer")
    return Needs(
        columns=names[:at] + names[at + 1 :],
        hidden_columns=[name for name in names[at + 1 :] if name not in names[:at]],
        instructions="Reply with the complete Python code, imports too, in one fenced code block.",
        sandbox=True,
    )


def _code_in(text: str) -> str:
    """The code of a chat reply. A bare completion stays as it is, with its indentation."""
    if _HAS_REASONING.search(text):
        text = without_thinking(text)
    blocks = list(fenced_blocks(text))
    if not blocks:
        return text
    if not (blocks[0].closed or blocks[0].language):  # it closes a fence that the prompt opened
        completion = text.partition("```")[0]
        if completion.startswith((" ", "\t")) or _DEFINITION.search(completion):
            return completion
    python = [block.text for block in blocks if block.language in _PYTHON]
    python = python or [block.text for block in blocks if not block.language]
    # A block that defines nothing is an example of use, unless there is no other.
    return "\n".join([block for block in python if _DEFINITION.search(block)] or python[:1])


def _name(match: re.Match[str]) -> str | None:
    """None for `{{word}}`, and for Python such as `{x for x in y}` and `{None}`."""
    name = match[2]
    if not name or name in ("None", "True", "False"):
        return None
    return None if " " in name and any(map(keyword.iskeyword, name.split())) else name


def _fill(program: str, row: Mapping[str, str], answer: str) -> tuple[str, int]:
    """The program, filled in one pass, and the line on which the answer starts."""
    source, end, first_line = "", 0, 0
    for match in _PLACEHOLDER.finditer(program):
        source += program[end : match.start()]
        end, name = match.end(), _name(match)
        if name is None:
            source += match[1] or match[0]
        elif name == "answer":
            first_line = len(_LINE_BREAK.findall(source)) + 1
            source += answer
        else:
            source += _cell(row[name], source.rpartition("\n")[2], program[end:].partition("\n")[0])
    return source + program[end:], first_line


def _cell(cell: str, before: str, after: str) -> str:
    """Alone on its line, a list holds statements: left as a list, it would test nothing."""
    if (before + after).strip() or (lines := list_in(cell)) is None:
        return cell
    return f"\n{before}".join(lines) if all(isinstance(line, str) for line in lines) else cell
