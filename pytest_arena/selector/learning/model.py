"""A selector file: the weights of a logistic regression. Using one needs no scikit-learn."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.records import Json
from pytest_arena.selector.inputs import History
from pytest_arena.selector.jsonfiles import checked, parse_document, read_text
from pytest_arena.selector.learning.features import indicators
from pytest_arena.selector.policy import Policy, line
from pytest_arena.selector.wording import size

FORMAT, FORMAT_VERSION = "pytest-arena selector", 1

Weight = Annotated[float, Field(ge=-1e6, le=1e6)]


class TrainedSelector(BaseModel):
    """Called with a fixture's inputs, it returns the context."""

    model_config = ConfigDict(strict=True, frozen=True, extra="forbid")

    format: str = FORMAT
    format_version: Literal[1] = 1
    #: How it was trained, for people to read.
    training: Json = {}
    intercept: Weight
    weights: dict[str, Weight]

    def __call__(self, inputs: Mapping[str, Any]) -> str:
        history = History.of(inputs)
        policy = history.policy()
        return self.context(policy, indicators(policy), history.budget)

    def context(self, policy: Policy, features: Iterable[list[str]], budget: int) -> str:
        """The candidates that are likeliest to be needed, with a leaning to short ones."""
        scores = [
            self._chance(own) / math.sqrt(size(line(candidate)))
            for candidate, own in zip(policy.candidates, features, strict=True)
        ]
        return policy.ranked_by(scores).context(budget)

    def _chance(self, features: list[str]) -> float:
        odds = self.intercept + math.fsum(self.weights.get(name, 0.0) for name in features)
        return (1 + math.tanh(odds / 2)) / 2  # the logistic function, with no overflow


def load_selector(path: Path) -> TrainedSelector:
    parsed = parse_document(read_text(path))
    found = parsed.value if isinstance(parsed.value, dict) else {}
    if found.get("format") != FORMAT:
        why = f": its `format` is not {FORMAT!r}"
        if parsed.problem:
            why = f" (line {parsed.line}: {parsed.problem})"
        raise ArenaError(
            f"{display_path(path)} is not a trained selector{why}. "
            "Name a file that `arena selector train` wrote."
        )
    if isinstance(version := found.get("format_version"), int) and version > FORMAT_VERSION:
        raise ArenaError(
            f"{display_path(path)} has format_version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade pytest-arena, or train again."
        )
    return checked(TrainedSelector, path, parsed, TrainedSelector.model_fields)
