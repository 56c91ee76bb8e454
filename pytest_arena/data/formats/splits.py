"""Choosing one of a dataset's splits."""

from collections.abc import Sequence

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.text import first_few

_VALIDATION = ("val", "validation", "valid", "dev")


class NoSuchSplit(ArenaError):
    """The dataset has other splits than the one that was asked for."""


def choose_split(
    splits: Sequence[str],
    split: str | None,
    name: str,
    option: str = "--arena-split, or with `split` in the suite",
) -> str:
    if split is None:
        if len(splits) == 1:
            return splits[0]
        raise ArenaError(f"{name} has the splits {first_few(splits, 20)}. Name one with {option}.")
    synonyms = _VALIDATION if split in _VALIDATION else ()
    for candidate in (split, *synonyms):
        if candidate in splits:
            return candidate
    raise NoSuchSplit(f"{name} has no split {split!r}. Choose from {first_few(splits, 20)}.")
