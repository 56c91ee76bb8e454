"""The `json` scorer."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.records import Sample, Score
from pytest_arena.core.text import did_you_mean, one_line
from pytest_arena.data.formats.cells import value_in
from pytest_arena.scorers.blocks import json_of, parse_json
from pytest_arena.scorers.context import Context, Needs, quote
from pytest_arena.scorers.keys import ONE_OR_MORE, JMESPath, compile_path
from pytest_arena.scorers.schemas import Schema, load_schema

MISSING = object()
_MAX_NAMED = 5


def json_match(
    context: Context,
    *,
    schema: Annotated[Schema, BeforeValidator(load_schema)] | None = None,
    fields: Annotated[list[JMESPath], ONE_OR_MORE, Field(min_length=1)] | None = None,
) -> Score:
    """For extraction and other structured answers. Its value is the share of right fields."""
    try:
        value, unreadable = json_of(context.answer), ""
    except ValueError as error:
        value, unreadable = MISSING, f"read {quote(context.text)}, wanted JSON: {error}"
    pairs: dict[str, tuple[Any, Any]] = {}
    if context.sample.label.strip():
        label = _label_in(context.sample.label)
        if fields:
            pairs = {path: (_search(path, value), _search(path, label)) for path in fields}
        else:
            pairs = dict(_paired_fields(value, label))
    wrong = {path: pair for path, pair in pairs.items() if not is_equal(*pair)}
    # An extra field lowers the value, but has no accuracy of its own.
    accuracy = {p: p not in wrong for p, pair in pairs.items() if p and pair[1] is not MISSING}
    if fault := unreadable or (schema and schema.fault_in(value)):
        return Score(0, False, fault, invalid=bool(unreadable), fields=accuracy or None)
    if not wrong:
        wanted = "equals the label" if pairs else "fits the schema" if schema else "is well formed"
        return Score(1, reason=f"read JSON that {wanted}", fields=accuracy or None)
    reason = first_faults([difference(path, *pair) for path, pair in wrong.items()])
    return Score((len(pairs) - len(wrong)) / len(pairs), reason=reason, fields=accuracy or None)


def json_needs(*, schema: Schema | None, fields: list[str] | None) -> Needs:
    instructions = "Reply with JSON alone."
    if schema:
        instructions += (
            f" It must fit this JSON Schema:\n{json.dumps(schema.content, ensure_ascii=False)}"
        )
    elif fields:
        instructions += f" It must have these fields: {', '.join(fields)}."
    return Needs(label=bool(fields), instructions=instructions, check=partial(_check, fields or []))


def _label_in(cell: str) -> Any:
    """The CSV file of a DataFrame has its objects as Python prints them."""
    try:
        return parse_json(cell)
    except ValueError:
        if (value := value_in(cell)) is None:
            raise
        return parse_json(json.dumps(value))


def _check(fields: list[str], samples: Sequence[Sample]) -> None:
    labels = []
    for sample in samples:
        try:
            labels += [_label_in(sample.label)] if sample.label.strip() else []
        except ValueError as error:
            raise ArenaError(
                f"the label of sample {sample.id}, {quote(sample.label)}, is not JSON: {error}. "
                "Write it as JSON, or name another column with `label_column`."
            ) from None
    for path in fields:
        if labels and all(_search(path, label) in (None, MISSING) for label in labels):
            known = {name for label in labels for name, _ in _paired_fields(MISSING, label)}
            if path not in known:
                hint = did_you_mean(path, sorted(known)) or " Take it out of `fields`."
                raise ArenaError(f"no label has the field {path!r}.{hint}")


def _paired_fields(read: Any, wanted: Any, path: str = "") -> Iterator[tuple[str, tuple[Any, Any]]]:
    """Each of the label's fields and each extra one, by path. An array is one field."""
    if not (isinstance(wanted, dict) and wanted):
        yield path, (read, wanted)
        return
    read = read if isinstance(read, dict) else {}
    for key in wanted | read:
        name = key if key and "." not in key else json.dumps(key, ensure_ascii=False)
        below = f"{path}.{name}" if path else name
        yield from _paired_fields(read.get(key, MISSING), wanted.get(key, MISSING), below)


def _search(path: str, value: Any) -> Any:
    try:
        return value if value is MISSING else compile_path(path).search(value)
    except (ValueError, TypeError):  # a JMESPath function that met another type
        return MISSING


def is_equal(read: Any, wanted: Any) -> bool:
    """As Python has it, but that true is not 1."""
    if isinstance(read, dict) and isinstance(wanted, dict):
        return read.keys() == wanted.keys() and all(is_equal(read[k], wanted[k]) for k in wanted)
    if isinstance(read, list) and isinstance(wanted, list):
        return len(read) == len(wanted) and all(map(is_equal, read, wanted))
    is_same_kind = isinstance(read, bool) == isinstance(wanted, bool)
    return read is not MISSING and is_same_kind and read == wanted


def first_faults(faults: Sequence[str]) -> str:
    more = [f"and {len(faults) - _MAX_NAMED:,} more"] if len(faults) > _MAX_NAMED else []
    return "; ".join([*faults[:_MAX_NAMED], *more])


def difference(path: str, read: Any, wanted: Any) -> str:
    return f"{one_line(path)}{': ' if path else ''}read {spelt(read)}, wanted {spelt(wanted)}"


def spelt(value: Any) -> str:
    try:
        return (
            "nothing" if value is MISSING else one_line(json.dumps(value, ensure_ascii=False), 60)
        )
    except RecursionError:
        return "a deeply nested value"
