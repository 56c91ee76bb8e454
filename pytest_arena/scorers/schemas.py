"""A JSON Schema that a suite gives inline or as a file."""

import json
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pytest_arena.core.errors import BadValue
from pytest_arena.core.text import as_json, first_few, one_line, typed
from pytest_arena.scorers.blocks import parse_json
from pytest_arena.scorers.keys import named_file, read_file
from pytest_arena.scorers.time_limit import ProcessPool, TooSlow

TIMEOUT_SECONDS = 3.0

_validators = ProcessPool("pytest_arena.scorers.limited.validating")


class Schema:
    def __init__(self, content: dict[str, Any]) -> None:
        """Raises BadValue, with the keys that lead to the fault."""
        from jsonschema import Draft202012Validator, SchemaError
        from jsonschema.validators import validator_for
        from referencing import Registry, Resource
        from referencing.jsonschema import DRAFT202012

        if not isinstance(content.get("$schema", ""), str):
            raise BadValue("its $schema must be the address of a draft.", "$schema")
        draft = validator_for(content, default=Draft202012Validator)
        try:
            draft.check_schema(content)
        except SchemaError as error:
            cause = error.context[0] if error.context else error  # of an anyOf, its first branch
            problem = f"at {error.json_path}, {one_line(cause.message, 200)}"
            raise BadValue(f"it is not a JSON Schema: {problem}.", *error.absolute_path) from None
        if not content.keys() & draft.VALIDATORS:
            raise BadValue(
                f"it would accept anything: no JSON Schema keyword is among {first_few(content)}. "
                'Give the schema itself, which starts like {"type": "object"}.'
            )
        registry: Registry[Any] = Registry()
        root = Resource.from_contents(content, default_specification=DRAFT202012)
        _check_spelling(root, draft.VALIDATORS)
        _check_references(root, registry.resolver_with_root(root))
        self.content = content
        self._spelt = json.dumps(content)

    def fault_in(self, value: Any) -> str:
        """Why the value does not fit; empty if it does."""
        try:
            fault = _validators.call("first_fault", self._spelt, value, seconds=TIMEOUT_SECONDS)
        except (RecursionError, OverflowError):
            return "read JSON that is too deep or too large to hold against the schema"
        except TooSlow as error:
            raise TooSlow(
                f"the answer could not be held against the schema {error}. Rewrite any `pattern` "
                "that has a repeat within a repeat, such as (a+)+, or bound the answer's size."
            ) from None
        return f"read JSON that does not fit the schema: {fault}" if fault else ""


def schema_in(value: object, folder: Path) -> Schema:
    path = str(value) if isinstance(value, str | Path) else named_file(value)
    if path is None:
        content = as_json(typed(value))
    else:
        try:
            is_inline = path.lstrip().startswith("{")
            content = parse_json(path if is_inline else read_file(folder / path))
        except ValueError as error:
            raise BadValue(f"{one_line(path)} is not JSON: {error}.") from None
    if not (isinstance(content, Mapping) and content):
        raise BadValue("write a JSON Schema with at least one keyword, or the path of one.")
    try:
        return Schema(dict(content))
    except BadValue as error:
        raise (error if path is None else BadValue(f"in {one_line(path)}, {error}")) from None


def _check_spelling(resource: Any, keywords: Collection[str]) -> None:
    """The standard ignores a keyword that it does not know, so a slip would check nothing."""
    for key in _keywords_of(resource):
        is_own = key in keywords or key.startswith(("x-", "$"))
        if not is_own and (near := get_close_matches(key, keywords, n=1, cutoff=0.82)):
            raise BadValue(f"{one_line(key)!r} is no keyword. Did you mean {near[0]!r}?")
    for child in resource.subresources():
        _check_spelling(child, keywords)


def _check_references(resource: Any, resolver: Any) -> None:
    from referencing.exceptions import Unresolvable

    for reference in filter(None, map(_keywords_of(resource).get, ("$ref", "$dynamicRef"))):
        try:
            resolver.lookup(reference)
        except (Unresolvable, ValueError):
            raise BadValue(
                f"the $ref {one_line(reference)} is not within the schema, and nothing is fetched. "
                "Copy what it names into $defs."
            ) from None
    for child in resource.subresources():
        _check_references(child, resolver.in_subresource(child))


def _keywords_of(resource: Any) -> dict[str, Any]:
    return resource.contents if isinstance(resource.contents, dict) else {}  # or true, or false
