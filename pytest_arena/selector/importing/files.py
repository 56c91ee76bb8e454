"""Finding traces in files and folders. What is no trace is named, and the rest go on."""

import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import NotText, decoding, display_path
from pytest_arena.core.records import Json
from pytest_arena.core.text import as_json
from pytest_arena.data.formats.decoding import open_bytes
from pytest_arena.data.formats.json_text import JsonReader, Parsed
from pytest_arena.selector.importing.conversation import Trace, trace_of
from pytest_arena.selector.importing.messages import is_message, messages_of
from pytest_arena.store.journal import JOURNAL, read_journal

MAX_BYTES = 256_000_000
_SUFFIXES = (".traj", ".json", ".jsonl", ".ndjson")
_NO_TRACE = "holds no conversation: no list of messages with roles, and no SWE-agent trajectory"

#: Is told of each file or line that is passed over, and why.
Notify = Callable[[str], object]


def read_traces(paths: Iterable[Path], notify: Notify) -> Iterator[Trace]:
    for file in dict.fromkeys(file for path in paths for file in _files(path, notify)):
        name = display_path(file)
        try:
            documents = [*_of_run(file)] if file.name == JOURNAL else _of_file(file)
        except NotText as error:
            notify(str(error).rstrip("."))
            continue
        except (ArenaError, OSError, EOFError, zlib.error) as error:
            notify(f"{name}: {str(getattr(error, 'strerror', None) or error).rstrip('.')}")
            continue
        problems, found = [], 0
        for place, document, problem in documents:
            try:
                if not problem and messages_of(document):
                    yield trace_of(document, f"{_short_name(file)}{place}")
                    found += 1
                    continue
            except (RecursionError, TypeError, LookupError) as error:
                problem = f"has a message of an unknown form ({type(error).__name__})"
            problems.append(f"{name}{place}: {problem or _NO_TRACE}")
        # A long file that holds no trace at all gets one notice, not one for each line.
        if found or len(problems) == 1:
            for problem in problems:
                notify(problem)
        else:
            notify(f"{name}: {_NO_TRACE}")


def _short_name(file: Path) -> str:
    return file.absolute().parent.name if file.name == JOURNAL else file.name


def _files(path: Path, notify: Notify) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    runs = {journal.parent for journal in path.rglob(JOURNAL)}
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and file.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
        if file.name == JOURNAL or runs.isdisjoint(file.parents)
    ]
    if not files:
        notify(f"{display_path(path)}: holds no run, and no {', '.join(_SUFFIXES)} file")
    yield from files


def _of_run(journal: Path) -> Iterator[tuple[str, Json, str]]:
    """The trials whose agent gave its messages or its calls. A sample is a task."""
    run = read_journal(journal)
    # Any other column of a row may hold the answer.
    inputs = run.header.settings.get("input_columns") or ()
    for record in run.results():
        sample, answer = run.samples[record.sample_id], record.answer
        called = [{"role": "assistant", "tool_calls": [as_json(c)]} for c in answer.tool_calls]
        if messages := answer.messages or called or record.transcript:
            if not any(message.get("role") == "user" for message in messages[:2]):
                asked = "\n".join(sample.row.get(column, "") for column in inputs)
                messages = [{"role": "user", "content": asked}, *messages]
            task = sample.row.get("task_id") or sample.cluster or run.fingerprints[sample.id]
            yield f", {record.trial.name}", {"task_id": task, "messages": messages}, ""


def _of_file(file: Path) -> list[tuple[str, Json, str]]:
    """Each would-be trace with its place, or with why it cannot be read."""
    with open_bytes(file) as opened:
        raw = opened.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise ArenaError(f"holds more than {MAX_BYTES:,} bytes; split it")
    with decoding(io.BytesIO(raw), display_path(file)) as text:
        parsed = _parse(text.read().removeprefix("\ufeff"))
    broken = [(f":{line}", Json(), why) for line, value, why in parsed if why and value is None]
    values = [(f":{line}", value) for line, value, why in parsed if value is not None]
    if values and all(is_message(value) for _, value in values):  # a message a line
        values = [("", [value for _, value in values])]
    elif len(values) == 1 and not broken:
        [(_, whole)] = values
        is_several = isinstance(whole, list) and not any(map(is_message, whole))
        if is_several:
            values = [(f", item {number}", item) for number, item in enumerate(whole, 1)]
        else:
            values = [("", whole)]
    return broken + [(place, _as_document(value), "") for place, value in values]


def _parse(text: str) -> list[Parsed]:
    """As one document, or else line by line, so that a broken line costs no other."""
    reader = JsonReader(max_depth=200)
    whole = [*reader.values(text)]
    _, _, after_first_line = text.lstrip().partition("\n")
    is_json_lines = len(whole) > 1 or after_first_line.startswith(('{"', "[{"))
    if not is_json_lines or not whole[-1].problem:
        return whole
    lines = enumerate(text.split("\n"), 1)
    return [parsed for number, line in lines for parsed in reader.values(line, number)]


def _as_document(value: Any) -> Json:
    return value if isinstance(value, dict) else {"messages": value}
