"""Holding a value against a JSON Schema, whose patterns and choices can take exponential time."""

import json
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for
from referencing import Registry

from pytest_arena.core.text import one_line


def first_fault(schema: str, value: Any) -> str:
    error = next(_validator(schema).iter_errors(value), None)
    return f"at {one_line(error.json_path)}, {one_line(error.message, 200)}" if error else ""


@lru_cache
def _validator(schema: str) -> Any:
    content = json.loads(schema)
    # jsonschema's own registry would fetch a remote $ref.
    return validator_for(content, default=Draft202012Validator)(content, registry=Registry())
