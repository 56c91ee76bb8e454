"""Reading JSON and JSON Lines as any program may have saved them, and saying where they break."""

import json
import re
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, TextIO, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import decoding, display_path, replacing
from pytest_arena.core.records import Json
from pytest_arena.core.text import did_you_mean, one_line
from pytest_arena.data.formats.json_text import JsonReader, Parsed, numbered_lines

MAX_LINE = 4_000_000
MAX_DOCUMENT = 64_000_000
MAX_DEPTH = 64

_MAX_COMPLAINTS = 5
#: What `surrogateescape` makes of the bytes that are not UTF-8.
_UNDECODED = re.compile("[\udc80-\udcff]")
Model = TypeVar("Model", bound=BaseModel)
#: JSON has one kind of number, and some programs write 2 as 2.0.
WholeNumber = Annotated[
    int, BeforeValidator(lambda n: int(n) if type(n) is float and n.is_integer() else n)
]


def _parse(reader: JsonReader, text: str, line: int) -> Parsed | None:
    """The one value that the text should be. None if it is blank."""
    found = list(islice(reader.values(text, line), 2))
    if not found:
        return None
    if len(found) > 1:
        return Parsed(found[1].line, None, "not JSON: more follows the value")
    [parsed] = found
    if not text.isascii() and (byte := _UNDECODED.search(text)):
        line += text.count("\n", 0, byte.start())
        return Parsed(line, parsed.value, "not valid Unicode; save the file as UTF-8")
    if text.count("{") + text.count("[") > MAX_DEPTH and _too_deep(parsed.value):
        return parsed._replace(problem=reader.too_deep)
    return parsed


def _too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        children = (node.values() if isinstance(node, dict) else node for node in level)
        level = [child for nodes in children for child in nodes if isinstance(child, dict | list)]
    return bool(level)


def _open(path: Path) -> AbstractContextManager[TextIO]:
    """Bytes that are not UTF-8 are kept, so that each line that has some can be named."""
    name = display_path(path)
    try:
        return decoding(path.open("rb"), name, errors="surrogateescape", newline=None)
    except OSError as error:
        raise ArenaError(f"Cannot read {name}: {error.strerror}.") from None


def parse_lines(path: Path) -> Iterator[Parsed]:
    """Every line that is not blank. Each value is an object, or None."""
    reader = JsonReader(MAX_DEPTH)
    with _open(path) as file:
        for number, text in numbered_lines(file, MAX_LINE):
            if text is None:
                yield Parsed(number, None, f"longer than {MAX_LINE:,} characters")
            elif parsed := _parse(reader, text, number):
                yield _as_object(parsed, text)


def _as_object(parsed: Parsed, text: str) -> Parsed:
    if isinstance(parsed.value, dict):
        return parsed
    # A line that opens a list is the start of a JSON document, whatever else is wrong with it.
    if parsed.problem and not text.lstrip().startswith("["):
        return parsed._replace(value=None)
    return Parsed(parsed.line, None, "not an object; write one JSON object a line")


def read_text(path: Path) -> str:
    with _open(path) as file:
        return file.read(MAX_DOCUMENT + 1)


def parse_document(text: str) -> Parsed:
    if len(text) > MAX_DOCUMENT:
        return Parsed(1, None, f"longer than {MAX_DOCUMENT:,} characters")
    return _parse(JsonReader(MAX_DEPTH), text, 1) or Parsed(1, None, "not JSON: it is empty")


def brief(value: object) -> str:
    """A value, short and safe enough for a message."""
    return one_line(repr(value) if isinstance(value, str) else reprlib.repr(value), 70)


def explain(error: ValidationError, known_keys: Iterable[str] = ()) -> str:
    """Pydantic's first few complaints, each as a short clause that names the field."""
    clauses = []
    for item in error.errors(include_url=False)[:_MAX_COMPLAINTS]:
        place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in item["loc"])
        place = one_line(place.lstrip("."), 70)
        if item["type"] == "missing":
            clauses.append(f"{place} is missing")
        elif item["type"] == "extra_forbidden":
            suggestion = did_you_mean(str(item["loc"][-1]), known_keys)
            clause = f"{place} is not a known key"
            clauses.append(f"{clause}.{suggestion}" if suggestion else clause)
        elif item["type"] == "value_error":
            clauses.append(f"{place} {item['ctx']['error']}".strip())
        else:
            wanted = re.sub(r"^\w+ should| or instance of \w+", "", item["msg"])
            clauses.append(f"{place or 'the value'} is {brief(item['input'])}, but should{wanted}")
    return "; ".join(clauses)


def checked(model: type[Model], path: Path, parsed: Parsed, keys: Iterable[str] = ()) -> Model:
    """The value as `model`, or an error that gives the place. `keys` are offered for typos."""
    if parsed.problem:
        raise ArenaError(f"{display_path(path)}:{parsed.line}: {parsed.problem}.")
    try:
        return model.model_validate(parsed.value)
    except ValidationError as error:
        line = f":{parsed.line}" if path.suffix == ".jsonl" else ""
        raise ArenaError(f"{display_path(path)}{line}: {explain(error, keys)}") from None


def read_document(model: type[Model], path: Path, keys: Iterable[str] = ()) -> Model:
    return checked(model, path, parse_document(read_text(path)), keys)


def write_lines(path: Path, rows: Iterable[Json]) -> None:
    encode = json.JSONEncoder(allow_nan=False).encode
    with replacing(path) as file:
        file.writelines(encode(row) + "\n" for row in rows)
