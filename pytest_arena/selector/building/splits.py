"""Dividing a suite into train, validation and test."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.records import Json
from pytest_arena.core.text import did_you_mean, first_few
from pytest_arena.selector.fixtures import Fixture
from pytest_arena.selector.jsonfiles import read_document
from pytest_arena.selector.vocabulary import FORMAT_VERSION, SPLITS, Split
from pytest_arena.selector.wording import digest

#: The share of validation, and that of test.
HELD_OUT = 0.2


class Splits(BaseModel):
    format_version: Literal[1] = 1
    mode: str = "custom"
    seed: int | None = None
    assignments: dict[str, Split]


def split(suite: list[Fixture], mode: str, seed: int = 0, hold_out: str | None = None) -> Json:
    """The content of `splits.json`."""
    if hold_out is not None and mode != "leave_category_out":
        raise ArenaError("--hold-out goes with --mode leave_category_out only.")
    by_family = mode in ("category_stratified_by_fixture_family", "leave_category_out")
    # A unit is what stays together in one split: a family, or a single fixture.
    unit = {f.fixture_id: f.family if by_family else f.fixture_id for f in suite}
    by_category = sorted(suite, key=lambda fixture: fixture.category, reverse=True)
    # A family whose members differ in category stays whole, in the first of them.
    category = {unit[f.fixture_id]: f.category for f in by_category}
    if mode == "leave_category_out":
        hold_out = _category_to_hold_out(suite, seed, hold_out)
        held = {f.family for f in suite if f.category == hold_out}
        places = _deal(category.keys() - held, seed, ["validation"])
        places.update((family, "test") for family in held)
    elif mode == "random_by_fixture":
        places = _deal(category, seed, ["test", "validation"])
    else:
        places = _stratify(category, seed)
    assignments = {name: places[unit[name]] for name in sorted(unit)}
    members = {name: [f for f in suite if assignments[f.fixture_id] == name] for name in SPLITS}
    families = {name: {fixture.family for fixture in members[name]} for name in SPLITS}
    divided = {f.family for f in suite if sum(f.family in found for found in families.values()) > 1}
    return {
        "format_version": FORMAT_VERSION,
        "mode": mode,
        "seed": seed,
        "held_out_category": hold_out,
        "counts": {n: {"fixtures": len(members[n]), "families": len(families[n])} for n in SPLITS},
        "families_in_several_splits": sorted(divided),
        "assignments": assignments,
    }


def _category_to_hold_out(suite: list[Fixture], seed: int, named: str | None) -> str:
    categories = sorted({fixture.category for fixture in suite})
    if len(categories) < 2:
        raise ArenaError("leave_category_out needs two categories or more. Choose another --mode.")
    if named is not None and named not in categories:
        raise ArenaError(
            f"No fixture has the category {named!r}.{did_you_mean(named, categories)} "
            f"Choose from {first_few(categories, 20)}."
        )
    return named or min(categories, key=lambda category: digest(seed, category))


def _stratify(category: dict[str, str], seed: int) -> dict[str, Split]:
    """Deal each category by itself. Those too small to reach all three splits go together."""
    strata = defaultdict(list)
    for unit, name in category.items():
        strata[name].append(unit)
    large = [units for units in strata.values() if len(units) >= len(SPLITS)]
    small = [unit for units in strata.values() if len(units) < len(SPLITS) for unit in units]
    dealt = (_deal(units, seed, ["test", "validation"]) for units in [*large, small])
    return {unit: place for places in dealt for unit, place in places.items()}


def _deal(units: Iterable[str], seed: int, held_out: list[Split]) -> dict[str, Split]:
    """Each held-out split gets its share of the shuffled units, but train gets at least one."""
    order = sorted(units, key=lambda unit: digest(seed, unit))
    share = max(1, round(HELD_OUT * len(order)))
    places = [name for name in held_out for _ in range(share)][: len(order) - 1]
    return dict(zip_longest(order, places, fillvalue="train"))


def load_splits(path: Path, suite: list[Fixture]) -> Splits:
    splits = read_document(Splits, path)
    if differing := {fixture.fixture_id for fixture in suite} ^ splits.assignments.keys():
        raise ArenaError(
            f"{display_path(path)} was made for another suite: only one of them has "
            f"{first_few(sorted(differing))}. Run `arena selector split` again."
        )
    return splits
