"""Turning what a user wrote for a setting into a value of its declared type, and back."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import Field, fields
from numbers import Number
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import pydantic

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import relative
from pytest_arena.core.records import Json
from pytest_arena.core.settings import redeclared
from pytest_arena.core.text import did_you_mean, one_line
from pytest_arena.data.tables import is_hub_id, is_loader
from pytest_arena.usercode.sources import Inline, is_path, split_spec

_EXPECTED: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number, such as 0.5",
    tuple: "a list, such as [a, b]",
    dict: "a mapping, such as {a: b}",
}
_BOUNDS = {"ge": "at least", "gt": "more than", "le": "at most"}
_CONFIG = pydantic.ConfigDict(allow_inf_nan=False)

#: The settings that have readers of their own. They may hold functions.
NESTED = ("scorers", "judge", "gates", "agents", "matrix")

#: The way down to a value within a nested setting.
Keys = tuple[str | int, ...]


class RawValue(NamedTuple):
    """A value as it was written, where that was, and the folder that its paths start from."""

    value: object
    place: str
    folder: Path
    #: Where the values within it were written, if that is known.
    places: Mapping[Keys, str] = {}

    def members(self) -> dict[Any, "RawValue"]:
        """A mapping's values by their keys, or a list's by their positions. Text has none."""
        value = dict(enumerate(self.value)) if isinstance(self.value, list | tuple) else self.value
        within: dict[object, dict[Keys, str]] = defaultdict(dict)
        for (key, *rest), place in self.places.items():
            within[key][tuple(rest)] = place
        return {
            key: RawValue(member, within[key].pop((), self.place), self.folder, within[key])
            for key, member in (value.items() if isinstance(value, Mapping) else ())
        }

    def error(self, message: str, *keys: str | int) -> ArenaError:
        """An error at the innermost of these keys that was written."""
        ways = (keys[:length] for length in range(len(keys), 0, -1))
        place = next((self.places[way] for way in ways if way in self.places), self.place)
        return ArenaError(f"{place}: {message}")


class Declared(NamedTuple):
    field: Field[Any]
    type: Any

    @property
    def adapter(self) -> pydantic.TypeAdapter[Any]:
        about = self.field.metadata
        bounds = pydantic.Field(
            ge=about.get("minimum"), gt=about.get("above"), le=about.get("maximum")
        )
        bounded: Any = Annotated[self.type, bounds]
        return pydantic.TypeAdapter(bounded, config=_CONFIG)


def declared(settings_class: type) -> dict[str, Declared]:
    """Each setting of a class, with its type less `| None`."""
    hints = get_type_hints(settings_class)
    found = {}
    for field in fields(settings_class):
        hint = hints[field.name]
        if get_origin(hint) in (UnionType, Union):
            hint = next(option for option in get_args(hint) if option is not NoneType)
        found[field.name] = Declared(field, hint)
    return found


def convert_all(settings_class: type, values: Mapping[str, RawValue]) -> Json:
    known = declared(settings_class)
    for key, raw in values.items():
        if key not in known:
            hint = did_you_mean(str(key), known) or f" The keys are {', '.join(sorted(known))}."
            raise ArenaError(f"{raw.place}: unknown key {one_line(str(key))!r}.{hint}")
    return {key: convert(raw, known[key]) for key, raw in values.items() if raw.value is not None}


def convert(raw: RawValue, setting: Declared) -> object:
    name, given = setting.field.name, raw.value
    kind = get_origin(setting.type) or setting.type
    if kind is Any or isinstance(given, Inline):
        return given
    is_reference = setting.field.metadata.get("reference")
    if is_reference and not isinstance(given, str | os.PathLike):
        if name == "dataset":
            return Inline.of(given, f"the {type(given).__name__} given")
        if callable(given):
            return Inline.of(given)
    try:
        is_lone_item = kind is tuple and not isinstance(given, list | tuple)
        value = setting.adapter.validate_python(_as_typed([given] if is_lone_item else given))
    except pydantic.ValidationError as error:
        bounds = error.errors()[0].get("ctx", {})
        limit = [f"{words} {bounds[key]:.15g}" for key, words in _BOUNDS.items() if key in bounds]
        form = (
            " or ".join(get_args(setting.type)) if kind is Literal else _EXPECTED.get(kind, "text")
        )
        found = one_line(str(given) if limit else repr(given), 60)
        is_nested = isinstance(error.errors()[0]["input"], list | dict) and raw.places
        hint = " Quote text that starts with { or [." if is_nested else ""
        raise raw.error(f"{name} must be {[*limit, form][0]}, not {found}.{hint}") from None
    if isinstance(value, Path):
        return _absolute(raw.folder, str(value))
    return _located(value, raw.folder, is_dataset=name == "dataset") if is_reference else value


def to_json(settings: Any, folder: Path) -> Json:
    """The settings that differ from their defaults, as a suite file in `folder` would give them."""
    found = {}
    apart = set(NESTED) - redeclared(type(settings))
    for field in fields(settings):
        if (value := getattr(settings, field.name)) != field.default and field.name not in apart:
            is_reference = field.metadata.get("reference") and not isinstance(value, Inline)
            is_anchored = is_reference and Path(value).is_absolute()
            found[field.name] = (
                relative(value, folder) if is_anchored or isinstance(value, Path) else value
            )
    return found


def _as_typed(value: object) -> object:
    """Values from Python as they would be typed in a suite, so that both mean the same."""
    if isinstance(value, list | tuple):
        return [_as_typed(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _as_typed(item) for key, item in value.items()}
    if isinstance(value, str | Number | os.PathLike):
        text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
        return None if "\0" in text else text  # no path or option can hold it
    return value


def _absolute(folder: Path, path: str) -> Path:
    return Path(os.path.normpath(folder / os.path.expanduser(path)))  # noqa: PTH111 (it raises)


def _located(reference: str, folder: Path, *, is_dataset: bool) -> str:
    """Anchor a reference that is a path. A module, a hub id or a domain's name stays as it is."""
    is_dataset &= not is_loader(reference)
    target, name = (reference, None) if is_dataset else split_spec(reference)
    if "://" in target or (is_hub_id(target, folder) if is_dataset else not is_path(target)):
        return reference
    path = _absolute(folder, target)
    if not os.path.lexists(path):
        path = _absolute(folder, target.replace("\\", "/"))  # perhaps written on Windows
    return f"{path}:{name}" if name else str(path)
