"""The `versus` scorer."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, ValidationInfo

from pytest_arena.core.errors import BadValue
from pytest_arena.core.records import Score
from pytest_arena.scorers.context import Context, Needs
from pytest_arena.scorers.keys import TextOrFile, filled
from pytest_arena.scorers.verdicts import PREFERENCES

_RUBRIC = (
    "The better answer does what the inputs ask for, and is more accurate. If there is a "
    "reference, take it as true. Between two answers that are equal in that, the clearer is better."
)
_WINNERS = {1.0: "this answer", 0.5: "neither", 0.0: "the other"}


def _run_path(value: object, info: ValidationInfo) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise BadValue("write the path of a run folder.")
    return Path(str(info.context), Path(filled(os.fspath(value))).expanduser()).resolve()


RunPath = Annotated[Path, BeforeValidator(_run_path)]


def versus(context: Context, *, against: RunPath, rubric: TextOrFile = _RUBRIC) -> Score:
    """For where it is easier to say which of two answers is better than how good one is."""
    ours, theirs = context.text, context.other
    if theirs is None:
        return Score(1.0, reason="the other run's answer lacks the part that is scored")
    ahead = context.judge(rubric, PREFERENCES, text=ours, second=theirs)
    behind = context.judge(rubric, PREFERENCES, text=theirs, second=ours)
    values = [ahead.value, 1 - behind.value]
    first, second = (_WINNERS[value] for value in values)
    found = f"{first} wins in both orders"
    if first != second:
        found = f"{first} wins in one order, and {second} in the other"
    return Score(
        sum(values) / 2,
        reason=f"{found}\nShown first, {ahead.reason}\nShown second, {behind.reason}",
        details={"orders": values, "lengths": [len(ours), len(theirs)]},
    )


def versus_needs(*, against: Path, rubric: str) -> Needs:
    return Needs(judge=True, against=against)
