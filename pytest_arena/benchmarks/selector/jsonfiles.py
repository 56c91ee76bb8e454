"""Reading JSON and JSON Lines as any program may have saved them, and saying where they break."""

import json
import math
import re
import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TextIO, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path, replacing
from pytest_arena.records import Json
from pytest_arena.text import did_you_mean, one_line

MAX_LINE = 4_000_000
MAX_DOCUMENT = 64_000_000
MAX_DEPTH = 64

_UNDECODED = re.compile("[\udc80-\udcff]")
Shape = TypeVar("Shape", bound=BaseModel)
#: JSON has one kind of number, and some programs write 2 as 2.0.
Whole = Annotated[
    int, BeforeValidator(lambda n: int(n) if type(n) is float and n.is_integer() else n)
]


class Parsed(NamedTuple):
    """A value with a `problem` may still be there, and worth checking. Unreadable, it is None."""

    line: int
    value: Any
    problem: str = ""


class _Parser:
    """Notes what `json.loads` lets pass: NaN, infinity, and a key that hides an earlier one."""

    def __init__(self) -> None:
        self.problem = ""
        self.decoder = json.JSONDecoder(
            object_pairs_hook=self._object, parse_constant=self._number, parse_float=self._number
        )

    def _object(self, pairs: list[tuple[str, Any]]) -> Json:
        found = dict(pairs)
        if len(found) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            self.problem = f"the key {brief(key)} appears twice; keep one"
        return found

    def _number(self, text: str) -> float:
        if not math.isfinite(number := float(text)):
            self.problem = f"{one_line(text, 20)} is no finite number; write null for no value"
        return number

    def parse(self, text: str, line: int) -> Parsed:
        self.problem = ""
        too_deep = f"nested more than {MAX_DEPTH} levels deep"
        try:
            value = self.decoder.decode(text)
        except json.JSONDecodeError as error:
            problem = f"not JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
            return Parsed(line + error.lineno - 1, None, problem)
        except RecursionError:
            return Parsed(line, None, too_deep)
        except ValueError:
            return Parsed(line, None, "holds a number with too many digits")
        if not text.isascii() and (byte := _UNDECODED.search(text)):
            line += text.count("\n", 0, byte.start())
            return Parsed(line, value, "not valid Unicode; save the file as UTF-8")
        if text.count("{") + text.count("[") > MAX_DEPTH and _too_deep(value):
            return Parsed(line, value, too_deep)
        return Parsed(line, value, self.problem)


def _too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        children = (node.values() if isinstance(node, dict) else node for node in level)
        level = [child for nodes in children for child in nodes if isinstance(child, dict | list)]
    return bool(level)


def _open(path: Path) -> TextIO:
    try:
        with path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))
    except OSError as error:
        raise ArenaError(f"Cannot read {display_path(path)}: {error.strerror}.") from None
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    return path.open(encoding=encoding, errors=errors)


def parse_lines(path: Path) -> Iterator[Parsed]:
    """Every line that is not blank. Each value is an object, or None."""
    parser = _Parser()
    with _open(path) as file:
        for number, text in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
            if len(text) > MAX_LINE and not text.endswith("\n"):
                while text and not text.endswith("\n"):
                    text = file.readline(MAX_LINE)
                yield Parsed(number, None, f"longer than {MAX_LINE:,} characters")
            elif text := text.lstrip("\ufeff").rstrip().rstrip("\x1a"):  # marks of joined files
                parsed = parser.parse(text, number)
                if isinstance(parsed.value, dict):
                    yield parsed
                elif text.lstrip()[0] == "[" or not parsed.problem:
                    yield Parsed(number, None, "not an object; write one JSON object a line")
                else:
                    yield Parsed(number, None, parsed.problem)


def read_text(path: Path) -> str:
    with _open(path) as file:
        return file.read(MAX_DOCUMENT + 1)


def parse_document(text: str) -> Parsed:
    if len(text) > MAX_DOCUMENT:
        return Parsed(1, None, f"longer than {MAX_DOCUMENT:,} characters")
    return _Parser().parse(text.lstrip("\ufeff").rstrip("\x1a"), 1)


def brief(value: object) -> str:
    """A value, short and safe enough for a message."""
    return one_line(repr(value) if isinstance(value, str) else reprlib.repr(value), 70)


def explain(error: ValidationError, known_keys: Iterable[str] = ()) -> list[str]:
    """Pydantic's complaints, each as a short clause that names the field."""
    clauses = []
    for item in error.errors(include_url=False):
        place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in item["loc"])
        place = one_line(place.lstrip("."), 70)
        if item["type"] == "missing":
            clauses.append(f"{place} is missing")
        elif item["type"] == "extra_forbidden":
            hint = did_you_mean(str(item["loc"][-1]), known_keys)
            clauses.append(f"{place} is not a known key{hint and '.' + hint}")
        elif item["type"] == "value_error":
            clauses.append(f"{place} {item['ctx']['error']}".strip())
        else:
            wanted = re.sub(r"^\w+ should| or instance of \w+", "", item["msg"])
            clauses.append(f"{place or 'the value'} is {brief(item['input'])}, but should{wanted}")
    return clauses


def checked(shape: type[Shape], path: Path, parsed: Parsed, keys: Iterable[str] = ()) -> Shape:
    """The value as `shape`, or an error that gives the place."""
    if parsed.problem:
        raise ArenaError(f"{display_path(path)}:{parsed.line}: {parsed.problem}.")
    try:
        return shape.model_validate(parsed.value)
    except ValidationError as error:
        line = f":{parsed.line}" if path.suffix == ".jsonl" else ""
        problems = "; ".join(explain(error, keys)[:5])
        raise ArenaError(f"{display_path(path)}{line}: {problems}") from None


def read_document(shape: type[Shape], path: Path, keys: Iterable[str] = ()) -> Shape:
    return checked(shape, path, parse_document(read_text(path)), keys)


def write_lines(path: Path, rows: Iterable[Json]) -> None:
    encode = json.JSONEncoder(allow_nan=False).encode
    with replacing(path) as file:
        file.writelines(encode(row) + "\n" for row in rows)
