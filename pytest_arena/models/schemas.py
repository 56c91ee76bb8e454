"""A JSON Schema in the forms in which servers will enforce it."""

import json
from collections.abc import Iterator
from copy import deepcopy
from functools import lru_cache
from typing import Any

from pytest_arena.core.records import Json

#: The keywords that hold schemas: by name, and by themselves or in a list.
_NAMED = ("properties", "patternProperties", "$defs", "definitions")
_UNNAMED = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
#: These allow and forbid nothing, but a strict server may refuse them.
_REMARKS = ("default", "examples", "discriminator")
#: These give a value its structure. To drop any other keyword only makes a schema allow more.
_STRUCTURE = {*_NAMED, *_UNNAMED, "type", "required", "enum", "const", "$ref", "description"}


def is_strict(schema: Json) -> bool:
    """OpenAI refuses to enforce a schema unless each object requires all its keys, and no other."""
    return all(_is_closed(node) and not _has_optional_keys(node) for node in _objects_in(schema))


def is_changed_by_strict_mode(schema: Json, provider: str) -> bool:
    """pydantic-ai lets each object have only its listed keys, and for OpenAI requires them all."""
    if provider == "openai-responses":
        return any(_is_free(node) or _has_optional_keys(node) for node in _objects_in(schema))
    return provider in ("anthropic", "bedrock") and any(map(_is_free, _objects_in(schema)))


def forms_of(response_format: Json) -> list[Json]:
    """The ways to ask for a schema, from the one that enforces the most to a mere guide."""
    return _forms_of(json.dumps(response_format["json_schema"]))


@lru_cache
def _forms_of(text: str) -> list[Json]:
    whole = json.loads(text)
    for node in _objects_in(whole["schema"]):
        if not node.get("properties"):  # a server that closes objects unasked would allow only {}
            node.setdefault("additionalProperties", True)
    forms = [whole]
    if whole["strict"]:
        _respell(whole["schema"])
        forms += [whole | {"schema": _structure_of(whole["schema"])}, whole | {"strict": False}]
    return [{"type": "json_schema", "json_schema": form} for form in forms]


def _respell(schema: Json) -> None:
    """Rewrite the schema in place, with the same meaning, in the forms that OpenAI accepts."""
    name = str(schema.get("$ref")).removeprefix("#/$defs/")
    if isinstance(root := schema.get("$defs", {}).get(name), dict):
        del schema["$ref"]
        schema.update(deepcopy(root) | schema)
    for node in _nodes_in(schema):
        for keyword in _REMARKS:
            node.pop(keyword, None)
        if "anyOf" in node:
            continue
        if len(node.get("allOf", ())) == 1:
            node["anyOf"] = node.pop("allOf")
        elif "$ref" in node and len(node) > 1:
            node["anyOf"] = [{"$ref": node.pop("$ref")}]


def _structure_of(schema: Json) -> Json:
    copy = deepcopy(schema)
    for node in _nodes_in(copy):
        for keyword in node.keys() - _STRUCTURE:
            del node[keyword]
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
    return copy


def _nodes_in(schema: Any) -> Iterator[Json]:
    """The schema and those within it. Each may be changed as it is given."""
    if isinstance(schema, list):
        for member in schema:
            yield from _nodes_in(member)
    elif isinstance(schema, dict):
        yield schema
        for keyword in _NAMED:
            yield from _nodes_in(list(schema.get(keyword, {}).values()))
        for keyword in _UNNAMED:
            yield from _nodes_in(schema.get(keyword))


def _objects_in(schema: Json) -> Iterator[Json]:
    for node in _nodes_in(schema):
        types = node.get("type", "object" if "properties" in node else None)
        if "object" in (types if isinstance(types, list) else [types]):
            yield node


def _is_closed(node: Json) -> bool:
    return node.get("additionalProperties") is False and not node.get("patternProperties")


def _is_free(node: Json) -> bool:
    """Whether it is meant to have keys that it does not list, as a Python `dict` is."""
    lists_none = not node.get("properties") and not _is_closed(node)
    return bool(lists_none or node.get("additionalProperties") or node.get("patternProperties"))


def _has_optional_keys(node: Json) -> bool:
    return set(node.get("required", ())) != set(node.get("properties", ()))
