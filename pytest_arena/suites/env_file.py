"""`env_file`: variables that an evaluation has, and that nothing else in the process sees."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, read_text
from pytest_arena.core.masking import learn_variable
from pytest_arena.suites.values import RawValue, read_ahead
from pytest_arena.usercode.importing import current_scope

MAX_BYTES = 256 * 1024


def load_env_file(named: RawValue, *, may_be_missing: bool) -> dict[str, str]:
    """Returns its variables, where those that are set already win. No message shows a value."""
    path: Path = read_ahead("env_file", named)
    name, scope = display_path(path), current_scope()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise named.error(f"{name} is larger than {MAX_BYTES // 1024} KiB. Name a .env file.")
        variables = _variables_in(read_text(path), name)
    except FileNotFoundError:
        if may_be_missing:
            return {}
        raise named.error(
            f"there is no file {name}. Write it, or set env_file in pyproject.toml's "
            "[tool.arena], where it may be missing."
        ) from None
    except OSError as error:
        raise named.error(f"{name} cannot be read: {error.strerror}.") from None
    for variable, value in variables.items():
        learn_variable(variable, value)
        if scope.environ.get(variable, value) != value:
            raise named.error(
                f"{name} gives {variable} another value than an earlier suite's env_file. Suites "
                "that run together share one environment, so rename it, or run them apart."
            )
        try:
            if variable not in os.environ:
                scope.export(variable, value)
        except UnicodeEncodeError:
            raise named.error(f"this locale cannot hold {variable}. Set PYTHONUTF8=1.") from None
    return {variable: os.environ[variable] for variable in variables}


def _variables_in(text: str, name: str) -> Mapping[str, str]:
    from dotenv.main import DotEnv
    from dotenv.parser import parse_stream

    text = text.replace("\r\n", "\n")
    for entry in parse_stream(io.StringIO(text)):  # python-dotenv itself would only log these
        source, key = entry.original.string, entry.key or ""
        lacks_value = key and entry.value is None and not key.isidentifier()
        if entry.error or lacks_value or "\0" in source or not re.fullmatch(r"[\w.-]*", key):
            line = entry.original.line + source.count("\n", 0, len(source) - len(source.lstrip()))
            raise ArenaError(f"{name}, line {line}: expected NAME=value, with any quotes closed.")
    found = DotEnv(None, stream=io.StringIO(text), override=False).dict()
    return {variable: value for variable, value in found.items() if value is not None}
