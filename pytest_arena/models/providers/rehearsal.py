"""What pydantic-ai would make of a suite's settings, as told by requests that are never sent."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from pydantic_ai.models import Model

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.settings import ModelSettings
from pytest_arena.models.providers.options import sampling

#: Gives the body of a request that has these options.
Rehearse = Callable[[dict[str, Any]], str]

_LEVEL = re.compile(r'(?:effort|level)": ?"(\w+)"', re.IGNORECASE)
_BUDGET = re.compile(r'"budget_tokens": ?(\d+)')


def refuse_what_would_change(model: Model, settings: ModelSettings, rehearse: Rehearse) -> None:
    temperature, effort = settings.temperature, settings.reasoning_effort
    options = sampling(model, {"temperature": temperature, "reasoning_effort": effort})

    def is_dropped(option: str) -> bool:
        others = {key: value for key, value in options.items() if key != option}
        return option in options and rehearse(options) == rehearse(others)

    def refusal(setting: str, fix: str = ". Remove the setting") -> ArenaError:
        return ArenaError(f"{settings.model} does not take `{setting}`{fix}.")

    if is_dropped("temperature"):
        beside = "" if effort is None else " while it reasons"
        raise refusal(f"temperature: {temperature}", f"{beside}. Remove the setting")
    if "thinking" not in options:
        return
    always_thinks = model.profile.get("thinking_always_enabled")
    is_ignored = always_thinks if effort == "none" else is_dropped("thinking")
    if is_ignored:
        raise refusal(f"reasoning_effort: {effort}")
    if (level := _LEVEL.search(rehearse(options))) and (sent := level[1].lower()) != effort:
        raise refusal(f"reasoning_effort: {effort}", f". Its nearest level is {sent}. Give that")


def notices_about(model: Model, settings: ModelSettings, rehearse: Rehearse) -> Iterator[str]:
    """Each goes on from the model's name."""
    # Left in the model's profile, this would have pydantic-ai warn at every request.
    if deprecation := model.profile.pop("deprecation", None):
        heir = deprecation.rerouted_to
        instead = f", and {heir} may answer in its place" if heir else ""
        yield f"is deprecated by its provider{instead}. See {deprecation.source_url}"
    if settings.max_tokens and settings.reasoning_effort:
        free: dict[str, Any] = {"reasoning_effort": settings.reasoning_effort}
        limited = free | {"max_tokens": settings.max_tokens}
        usual = _BUDGET.search(rehearse(sampling(model, free)))
        left = _BUDGET.search(rehearse(sampling(model, limited)))
        if usual and left and left[1] != usual[1]:
            yield (
                f"may reason for {int(left[1]):,} tokens, not the {int(usual[1]):,} of its "
                "reasoning_effort, since max_tokens leaves no more"
            )
