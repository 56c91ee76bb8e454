"""Turning what a user wrote for a setting into a value of its declared type."""

import math
import os
from collections.abc import Mapping
from dataclasses import Field, fields
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from pytest_arena.data.tables import is_hub_id
from pytest_arena.errors import ArenaError
from pytest_arena.files import relative
from pytest_arena.importing import is_path, split_spec
from pytest_arena.records import Json
from pytest_arena.settings import Settings
from pytest_arena.text import one_line

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_EXPECTED: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number, such as 0.5",
    tuple: "a list, such as [a, b]",
    dict: "a mapping, such as {a: b}",
}


class RawValue(NamedTuple):
    """A value as it was written, where that was, and the folder that its paths start from."""

    value: object
    place: str
    folder: Path


class Declared(NamedTuple):
    field: Field[Any]
    type: Any


def declared(settings_class: type[Settings]) -> dict[str, Declared]:
    """Each setting of a class, with its type less `| None`."""
    hints = get_type_hints(settings_class)
    found = {}
    for field in fields(settings_class):
        hint = hints[field.name]
        if get_origin(hint) in (UnionType, Union):
            hint = next(option for option in get_args(hint) if option is not NoneType)
        found[field.name] = Declared(field, hint)
    return found


def convert(given: RawValue, setting: Declared) -> object:
    name, about = setting.field.name, setting.field.metadata
    try:
        value = _typed(given.value, setting.type)
    except ValueError:
        kind = get_origin(setting.type) or setting.type
        expected = " or ".join(get_args(setting.type)) if kind is Literal else _EXPECTED.get(kind)
        found = one_line(repr(given.value), 60)
        raise ArenaError(
            f"{given.place}: {name} must be {expected or 'text'}, not {found}."
        ) from None
    if (minimum := about.get("minimum")) is not None and value < minimum:
        raise ArenaError(f"{given.place}: {name} must be at least {minimum}, not {value}.")
    if (above := about.get("above")) is not None and value <= above:
        raise ArenaError(f"{given.place}: {name} must be more than {above}, not {value}.")
    if (maximum := about.get("maximum")) is not None and value > maximum:
        raise ArenaError(f"{given.place}: {name} must be at most {maximum}, not {value}.")
    if isinstance(value, Path):
        return _absolute(given.folder, str(value))
    if about.get("reference"):
        return _located(value, given.folder, is_dataset=name == "dataset")
    return value


def to_json(settings: Settings, folder: Path) -> Json:
    """The settings that differ from their defaults, as a suite file in `folder` would give them."""
    found = {}
    for field in fields(settings):
        if (value := getattr(settings, field.name)) != field.default:
            is_anchored = field.metadata.get("reference") and Path(value).is_absolute()
            found[field.name] = (
                relative(value, folder) if is_anchored or isinstance(value, Path) else value
            )
    return found


def _typed(value: object, hint: Any) -> Any:
    kind = get_origin(hint) or hint
    if kind is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_typed(item, get_args(hint)[0]) for item in items)
    if kind is dict and isinstance(value, Mapping):
        return {str(key): _typed(item, get_args(hint)[1]) for key, item in value.items()}
    if kind is dict or not isinstance(value, str | int | float | Path) or "\0" in str(value):
        raise ValueError
    text = str(value)
    if kind is Literal:
        return get_args(hint)[get_args(hint).index(text)]
    if kind is bool:
        if text.lower() not in _BOOLEANS:
            raise ValueError
        return _BOOLEANS[text.lower()]
    if kind is float and not math.isfinite(float(text)):
        raise ValueError
    return kind(text)


def _absolute(folder: Path, path: str) -> Path:
    return Path(os.path.normpath(folder / os.path.expanduser(path)))  # noqa: PTH111 (it raises)


def _located(reference: str, folder: Path, *, is_dataset: bool) -> str:
    """Anchor a reference that is a path. A module, a hub id or a domain's name stays as it is."""
    target, name = (reference, None) if is_dataset else split_spec(reference)
    if "://" in target or (is_hub_id(target, folder) if is_dataset else not is_path(target)):
        return reference
    path = _absolute(folder, target)
    if not os.path.lexists(path):
        path = _absolute(folder, target.replace("\\", "/"))  # perhaps written on Windows
    return f"{path}:{name}" if name else str(path)
