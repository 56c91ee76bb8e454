"""The `judge` scorer."""

from typing import Annotated

from pydantic import Field

from pytest_arena.core.errors import BadValue
from pytest_arena.core.records import Score
from pytest_arena.core.text import did_you_mean, fold, one_line
from pytest_arena.scorers.context import Context, Needs
from pytest_arena.scorers.keys import Text, TextOrFile
from pytest_arena.scorers.verdicts import PRESETS

# Shown the label, a judge would grade whether the answer is right.
_WITHOUT_LABEL = ("grounded", "relevant")


def judge(
    context: Context,
    *,
    rubric: TextOrFile | None = None,
    preset: Text | None = None,
    choices: dict[Text, Annotated[float, Field(ge=0, le=1)]] | None = None,
) -> Score:
    """For what no rule can check."""
    label = "" if preset in _WITHOUT_LABEL else context.sample.label
    return context.judge(rubric or PRESETS[str(preset)], choices, text=context.text, label=label)


def judge_needs(
    *, rubric: str | None, preset: str | None, choices: dict[str, float] | None
) -> Needs:
    presets = f"The presets are {', '.join(PRESETS)}."
    if rubric and preset:
        raise BadValue("It has both `rubric` and `preset`. Keep one.", "preset")
    if not rubric and not preset:
        raise BadValue(f"It needs `rubric` or `preset`. {presets}")
    if preset and preset not in PRESETS:
        hint = did_you_mean(preset, PRESETS)
        raise BadValue(f"There is no preset {one_line(preset)!r}.{hint} {presets}", "preset")
    if choices is not None and len(set(choices.values())) < 2:
        raise BadValue(
            "`choices` needs verdicts of unequal value, as {poor: 0, good: 1}.", "choices"
        )
    if choices and len(set(map(fold, choices))) < len(choices):
        raise BadValue("Two of `choices` differ only in case. Rename one.", "choices")
    return Needs(label=preset == "correct", judge=True, fixed_text=PRESETS.get(preset or "", ""))
