"""For selectors of your own: the candidates' features, and a context from their scores.

`inputs` is always what `coding_continuation` gives a selector: its request, events and budget.
"""

import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.protocols import Inputs
from pytest_arena.core.records import Json
from pytest_arena.data.formats.splits import choose_split
from pytest_arena.selector import baselines, lab, vocabulary
from pytest_arena.selector.inputs import History, inputs_of
from pytest_arena.selector.learning.examples import examples_of
from pytest_arena.selector.learning.features import indicators
from pytest_arena.selector.learning.model import load_selector
from pytest_arena.selector.policy import Policy, render

__all__ = [
    "context",
    "examples",
    "features",
    "load",
    "most_recent_first",
    "structured",
    "texts",
    "types_and_flags",
]


def examples(
    dataset: str | os.PathLike[str], split: str, *, bare: bool = False
) -> list[tuple[Json, list[str]]]:
    """The inputs of each fixture in one split of a built dataset, and its candidates' labels."""
    found = examples_of(Path(dataset), choose_split(vocabulary.SPLITS, split, str(dataset)))
    return [(inputs_of(each.fixture, bare=bare), [*each.labels(bare=bare)]) for each in found]


def features(inputs: Inputs, *, text: bool = False) -> list[Json]:
    """For each candidate, its `features` as `training_rows.jsonl` has them.

    `text` adds the yes-or-no features of `arena selector train`, each with the value 1.
    """
    request, events, budget = History.of(inputs)
    policy = Policy(request, events)
    rows = [lab.features(candidate, policy, budget) for candidate in policy.candidates]
    for row, more in zip(rows, indicators(request, policy) if text else (), strict=False):
        row |= dict.fromkeys(more, 1)
    return rows


def texts(inputs: Inputs) -> list[str]:
    """What each candidate says."""
    request, events, _ = History.of(inputs)
    return [candidate.text for candidate in Policy(request, events).candidates]


def context(inputs: Inputs, scores: Iterable[float]) -> str:
    """Required state, and then the candidates that score highest, as far as the budget goes.

    No score brings in what is quarantined, resolved or superseded.
    """
    request, events, budget = History.of(inputs)
    policy, given = Policy(request, events), [float(score) for score in scores]
    if len(given) != len(policy.candidates):
        raise ArenaError(
            f"There are {len(given)} scores for {len(policy.candidates)} candidates. "
            "Give one for each item of features(inputs), in that order."
        )
    if any(map(math.isnan, given)):
        raise ArenaError("A score is NaN, so the candidates cannot be ranked. Give it a number.")
    return render(policy.ranked_by(given).select(budget))


def load(file: str | os.PathLike[str]) -> Callable[[Inputs], str]:
    """The selector that `arena selector train` wrote, as a function from inputs to a context."""
    return load_selector(Path(file))


def most_recent_first(inputs: Inputs) -> str:
    """The events from the end, until the budget ends."""
    return baselines.most_recent_first(*History.of(inputs))


def types_and_flags(inputs: Inputs) -> str:
    """As `structured`, but it reads no text."""
    return baselines.types_and_flags(*History.of(inputs))


def structured(inputs: Inputs) -> str:
    """Required state, and then the rest by its group, its overlap with the request and its age."""
    return baselines.structured(*History.of(inputs))
