"""Reading a suite file as text values with their lines.

YAML's own typing is never applied, so `yes`, `no` and `007` stay what they are. Each setting's
declared type decides what its text means.
"""

import itertools
import re
from contextlib import suppress
from pathlib import Path

import yaml

from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path, read_text
from pytest_arena.suites.values import RawValue

MAX_BYTES = 256 * 1024
MAX_DEPTH = 8
_NULLS = ("", "~", "null", "Null", "NULL")
_NO_BREAK_SPACE = re.compile(r"^\w+:\xa0", re.MULTILINE)


def read_suite_file(path: Path) -> dict[str, RawValue]:
    root = _compose(path)
    if not isinstance(root, yaml.MappingNode):
        raise ArenaError(
            f"{display_path(path)}: a suite is a mapping, such as `domain: search_arena`."
        )
    values: dict[str, RawValue] = {}
    for key, node in root.value:
        place = f"{display_path(path)}, line {key.start_mark.line + 1}"
        name = _text(key, place)
        if name in values:
            raise ArenaError(f"{place}: {name!r} is set twice, also in {values[name].place}.")
        values[name] = RawValue(_value(node, place), place, path.parent)
    return values


def holds_rows(path: Path) -> bool:
    """Whether a YAML file is a list, and so no suite. Only its start is read."""
    with suppress(OSError, yaml.YAMLError), path.open("rb") as file:
        events = itertools.islice(yaml.parse(file, yaml.BaseLoader), 3)
        return any(isinstance(event, yaml.SequenceStartEvent) for event in events)
    return False


def _compose(path: Path) -> yaml.Node | None:
    if path.stat().st_size > MAX_BYTES:
        raise ArenaError(
            f"{display_path(path)} is larger than {MAX_BYTES // 1024} KiB. "
            "A suite holds settings; put samples in a dataset file."
        )
    text = read_text(path)
    if pasted := _NO_BREAK_SPACE.search(text):
        line = text.count("\n", 0, pasted.start()) + 1
        raise ArenaError(
            f"{display_path(path)}, line {line}: a no-break space follows the colon, as text "
            "copied "
            "from a web page may have. Type a plain space."
        )
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise ArenaError(f"{display_path(path)} is nested deeper than any setting can be.")
        node: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ArenaError(
            f"{display_path(path)}, line {line}: this is not valid YAML ({error.problem}). "
            "Indent with spaces, and quote text that holds `:` or starts with `{`."
        ) from None
    except yaml.YAMLError as error:
        raise ArenaError(f"{display_path(path)} is not valid YAML: {error}") from None
    return node


def _value(node: yaml.Node, place: str) -> object:
    """One level deep at most, which also keeps aliases from multiplying."""
    if isinstance(node, yaml.SequenceNode):
        return [_text(item, place) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return {_text(key, place): _text(value, place) for key, value in node.value}
    unquoted = isinstance(node, yaml.ScalarNode) and not node.style
    return None if unquoted and node.value in _NULLS else node.value


def _text(node: yaml.Node, place: str) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise ArenaError(f"{place}: expected plain text, found a nested list or mapping. Quote it.")
    return str(node.value)
