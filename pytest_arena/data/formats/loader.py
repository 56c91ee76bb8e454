"""A dataset that the user's own function yields."""

import re

from msgspec.structs import replace

from pytest_arena.core.errors import ArenaError
from pytest_arena.data.formats.objects import read_object
from pytest_arena.data.formats.options import Request
from pytest_arena.data.formats.table import Table
from pytest_arena.usercode.importing import load_object, loading
from pytest_arena.usercode.sources import split_spec

_MODULE = re.compile(r"(?!hf$)[^\W\d]\w*(\.\w+)*")


def is_loader(source: str) -> bool:
    """Whether this names a function, as `loader.py:rows` and `package.module:rows` do."""
    target, function = split_spec(source)
    return bool(function and (target.endswith(".py") or _MODULE.fullmatch(target)))


def read_loader(spec: str, request: Request) -> Table:
    function, name = load_object(spec), request.name
    if not callable(function):
        raise ArenaError(f"{name} is not a function. Name one that yields a dict for each row.")
    with loading(name):
        table = read_object(function(), replace(request, name=f"the result of {name}"))
    return request.with_notices(table, "a function")
