"""Reading a suite file as text values with their lines.

YAML's own typing is never applied, so `yes`, `no` and `007` stay what they are. Each setting's
declared type decides what its text means.
"""

import itertools
import re
from contextlib import suppress
from pathlib import Path

import yaml

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import NotText, decoding, display_path, read_text
from pytest_arena.core.text import Unquoted
from pytest_arena.suites.values import Keys, RawValue

MAX_BYTES = 256 * 1024
MAX_DEPTH = 40
#: With every alias spelt out, since those can multiply.
MAX_VALUES = 100_000
_NULLS = ("", "~", "null", "Null", "NULL")
_NO_BREAK_SPACE = re.compile(r"^\w+:\xa0", re.MULTILINE)


def read_suite_file(path: Path) -> dict[str, RawValue]:
    root = _compose(path)
    if not isinstance(root, yaml.MappingNode):
        raise ArenaError(
            f"{display_path(path)}: a suite is a mapping, such as `domain: search_arena`."
        )
    places: dict[Keys, str] = {}
    suite = RawValue(_value(root, (), places, display_path(path)), "", path.parent, places)
    return {key: or_null(raw) for key, raw in suite.members().items()}


def or_null(raw: RawValue) -> RawValue:
    """With None for a value that YAML would read as null."""
    is_null = isinstance(raw.value, Unquoted) and raw.value in _NULLS
    return raw._replace(value=None) if is_null else raw


def holds_rows(path: Path) -> bool:
    """Whether a YAML file is a list, and so no suite. Only its start is read."""
    # A table may be in another encoding, which is not known yet.
    with (
        suppress(OSError, NotText, yaml.YAMLError),
        decoding(path.open("rb"), path.name, errors="ignore") as file,
    ):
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
            "copied from a web page may have. Type a plain space."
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
        fix = "Indent with spaces, and quote text that holds `:` or starts with `{`."
        if "escape" in str(error.problem):
            fix = "Use single quotes, which keep backslashes as they are."
        raise ArenaError(
            f"{display_path(path)}, line {line}: this is not valid YAML ({error.problem}). {fix}"
        ) from None
    except yaml.YAMLError as error:
        raise ArenaError(f"{display_path(path)} is not valid YAML: {error}") from None
    return node


def _value(node: yaml.Node, keys: Keys, places: dict[Keys, str], file: str) -> object:
    """Notes in `places` the line of each value within this one."""
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style else Unquoted(node.value)
    if len(keys) > MAX_DEPTH or len(places) > MAX_VALUES:
        raise ArenaError(f"{places[keys[:1]]}: its aliases make this too large. Use fewer.")
    is_list = isinstance(node, yaml.SequenceNode)
    found: dict[str | int, object] = {}
    for position, member in enumerate(node.value):
        start, value = (member, member) if is_list else member
        place = f"{file}, line {start.start_mark.line + 1}"
        if not (is_list or isinstance(start, yaml.ScalarNode)):
            raise ArenaError(f"{place}: expected plain text, found a list or a mapping. Quote it.")
        key = position if is_list else str(start.value)
        if key in found:
            raise ArenaError(f"{place}: {key!r} is set twice, also in {places[*keys, key]}.")
        places[*keys, key] = place
        found[key] = _value(value, (*keys, key), places, file)
    return list(found.values()) if is_list else found
