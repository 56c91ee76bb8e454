"""The `number` scorer."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Annotated

from pydantic import Field

from pytest_arena.errors import ArenaError
from pytest_arena.records import Sample, Score
from pytest_arena.scorers.context import Context, Needs, accepted, invalid, quote
from pytest_arena.scorers.final_number import Number, final_number
from pytest_arena.scorers.replies import without_thinking
from pytest_arena.text import one_line

Tolerance = Annotated[Decimal, Field(ge=0, max_digits=400)]


def number(
    context: Context,
    *,
    tolerance: Tolerance = Decimal(0),
    relative_tolerance: Tolerance = Decimal(0),
) -> Score:
    """For word problems, whose working may hold any other numbers."""
    labels = _label_numbers(context.sample.label)
    wanted = one_line(" or ".join(label.text for label in labels)) or "a label with a number"
    if not (read := final_number(without_thinking(context.text))):
        return invalid(f"read no number in {quote(context.text)}, wanted {wanted}")
    is_right = any(read.value == label.value for label in labels)
    if tolerance or relative_tolerance:
        absolute, relative = Fraction(tolerance), Fraction(relative_tolerance)
        is_right = any(
            abs(read.value - label.value) <= max(absolute, relative * abs(label.value))
            for label in labels
        )
        wanted += " within the tolerance"
    return Score(is_right, reason=f"read {one_line(read.text)}, wanted {wanted}")


def number_needs(**keys: object) -> Needs:
    instructions = 'End your reply with a line "Answer: N", where N is the number alone, in digits.'
    return Needs(label=True, instructions=instructions, check=_check_labels)


def _check_labels(samples: Sequence[Sample]) -> None:
    for sample in samples:
        if not _label_numbers(sample.label):
            raise ArenaError(
                f"the label of sample {sample.id}, {quote(sample.label)}, has no number. "
                "Write it in digits, or use another scorer, such as `exact` or `math`."
            )


@lru_cache(maxsize=4096)
def _label_numbers(label: str) -> tuple[Number, ...]:
    return tuple(filter(None, map(final_number, accepted(label))))
