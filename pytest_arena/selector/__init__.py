"""The selector: scoring one, building its training data, and training one.

The functions here are for selectors of your own. Their `inputs` is always what
`coding_continuation` gives a selector: a request, events and a budget. They import what they need
when called, because this file is loaded with every module of the package, even for `arena --help`.
"""

import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.protocols import Inputs
from pytest_arena.core.records import Json

if TYPE_CHECKING:
    from pytest_arena.selector.inputs import History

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
    from pytest_arena.data.formats.splits import choose_split
    from pytest_arena.selector.inputs import inputs_of
    from pytest_arena.selector.learning.examples import examples_of
    from pytest_arena.selector.vocabulary import SPLITS

    found = examples_of(Path(dataset), choose_split(SPLITS, split, str(dataset)))
    return [(inputs_of(each.fixture, bare=bare), list(each.labels(bare=bare))) for each in found]


def features(inputs: Inputs, *, text: bool = False) -> list[Json]:
    """For each candidate, its `features` as `training_rows.jsonl` has them.

    `text` adds the yes-or-no features of `arena selector train`, each with the value 1.
    """
    from pytest_arena.selector.learning.features import indicators

    history = _history(inputs)
    policy = history.policy()
    rows = [policy.features(candidate, history.budget) for candidate in policy.candidates]
    if text:
        for row, names in zip(rows, indicators(policy), strict=True):
            row |= dict.fromkeys(names, 1)
    return rows


def texts(inputs: Inputs) -> list[str]:
    """What each candidate says."""
    return [candidate.text for candidate in _history(inputs).policy().candidates]


def context(inputs: Inputs, scores: Iterable[float]) -> str:
    """Required state, and then the candidates that score highest, as far as the budget goes.

    No score brings in what is quarantined, resolved or superseded.
    """
    history = _history(inputs)
    policy, given = history.policy(), [float(score) for score in scores]
    if len(given) != len(policy.candidates):
        raise ArenaError(
            f"There are {len(given)} scores for {len(policy.candidates)} candidates. "
            "Give one for each item of features(inputs), in that order."
        )
    if any(map(math.isnan, given)):
        raise ArenaError("A score is NaN, so the candidates cannot be ranked. Give it a number.")
    return policy.ranked_by(given).context(history.budget)


def load(file: str | os.PathLike[str]) -> Callable[[Inputs], str]:
    """The selector that `arena selector train` wrote, as a function from inputs to a context."""
    from pytest_arena.selector.learning.model import load_selector

    return load_selector(Path(file))


def most_recent_first(inputs: Inputs) -> str:
    """The events from the end, until the budget ends."""
    from pytest_arena.selector import baselines

    return baselines.most_recent_first(_history(inputs))


def types_and_flags(inputs: Inputs) -> str:
    """As `structured`, but it reads no text."""
    from pytest_arena.selector import baselines

    return baselines.types_and_flags(_history(inputs))


def structured(inputs: Inputs) -> str:
    """The structured policy, which takes required state first and then what ranks highest."""
    from pytest_arena.selector import baselines

    return baselines.structured(_history(inputs))


def _history(inputs: Inputs) -> "History":
    from pytest_arena.selector.inputs import History

    return History.of(inputs)
