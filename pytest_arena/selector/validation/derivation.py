"""Proving that the files are what the pipeline would write, by deriving them again."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, sha256
from pytest_arena.core.records import Json
from pytest_arena.data.formats.json_text import Parsed
from pytest_arena.selector.building.splits import split
from pytest_arena.selector.building.targets import derive_pairs, derive_targets
from pytest_arena.selector.building.values import Measurements
from pytest_arena.selector.fixtures import fingerprint, fixture_files
from pytest_arena.selector.jsonfiles import brief
from pytest_arena.selector.migrations import possible_meters
from pytest_arena.selector.scoring import ContextMeter
from pytest_arena.selector.validation.dataset import Dataset
from pytest_arena.selector.validation.lines import (
    PAIR_KEY,
    ROW_KEY,
    RUN_KEY,
    Finding,
    Line,
    as_name,
    as_number,
    as_object,
    group_by,
)
from pytest_arena.selector.vocabulary import SPLIT_MODES


def difference(found: object, derived: object, path: str = "") -> str:
    """The first place where they differ. Further keys in what was found make no difference."""
    if found == derived:
        return ""
    if isinstance(found, dict) and isinstance(derived, dict):
        parts = [(found.get(key), value, f"{path}.{key}") for key, value in derived.items()]
    elif isinstance(found, list) and isinstance(derived, list) and len(found) == len(derived):
        parts = [(item, derived[i], f"{path}[{i}]") for i, item in enumerate(found)]
    else:
        a, b = as_number(found), as_number(derived)
        if a is not None and b is not None and abs(a - b) < 1e-9:
            return ""
        stated = "missing" if found is None else brief(found)
        return f"{path.lstrip('.')} is {stated}, but should be {brief(derived)}"
    return next(filter(None, (difference(*part) for part in parts)), "")


def _compare(
    file: Path, found: list[Line], derived: Iterable[Json], keys: tuple[str, ...], origin: str
) -> Iterator[Finding]:
    """The lines that were changed, added or lost. `origin` names what `derived` follows from."""
    wanted = {tuple(line.get(key, "") for key in keys): line for line in derived}
    for line in found:
        if (expected := wanted.pop(line.identity(keys), None)) is None:
            yield line.finding(f"this line does not follow from {origin}")
        elif differs := difference(line.data, expected):
            yield line.finding(f"{differs}, going by {origin}")
    for identity in wanted:
        named = " and ".join(map(brief, filter(None, identity)))
        message = f"lacks the line for {named}, which follows from {origin}"
        yield Finding(file, found[-1].line if found else 1, message)


def targets_follow(data: Dataset) -> Iterator[Finding]:
    """The targets are those that the rows and the telemetry give."""
    return _follow(data, data.files.targets, data.targets, ROW_KEY, list)


def pairs_follow(data: Dataset) -> Iterator[Finding]:
    """The pairs are those that the rows and the telemetry give."""
    return _follow(data, data.files.pairs, data.pairs, PAIR_KEY, derive_pairs)


def _follow(
    data: Dataset,
    file: Path | None,
    lines: list[Line],
    keys: tuple[str, ...],
    from_targets: Callable[[list[Json]], list[Json]],
) -> Iterator[Finding]:
    if not (data.is_native and file):
        return
    files, found = data.files, group_by(lines, "fixture_id")
    for name, rows in data.fixtures.items():
        runs = data.runs.get(name, [])
        try:
            targets = derive_targets(files.rows, _parsed(rows), files.telemetry, _parsed(runs))
        except (ArenaError, ArithmeticError) as error:
            yield rows[0].finding(f"{file.name} cannot be derived again. {error}")
        else:
            derived, origin = from_targets(targets), "the rows and the telemetry"
            yield from _compare(file, found.get(name, []), derived, keys, origin)


def _parsed(lines: list[Line]) -> list[Parsed]:
    return [Parsed(line.line, line.data) for line in lines]


def digests_match(data: Dataset) -> Iterator[Finding]:
    """The suite is the one that its manifest lists, and that the rows were measured on."""
    assert data.suite_dir
    if data.suite_problem:
        yield Finding(data.suite_dir, 1, data.suite_problem)
        return
    if data.metadata and data.metadata.name("suite_digest") != fingerprint(data.suite):
        yield data.metadata.finding(
            f"suite_digest is not that of {display_path(data.suite_dir)}. If the fixtures changed, "
            "build again. If the rows are of another suite, name it with --suite"
        )
    if not data.manifest:
        return
    entries = list(map(as_object, data.manifest.items("fixtures")))
    listed = {as_name(entry.get("file")): as_name(entry.get("sha256")) for entry in entries}
    # A checkout may change a file's line endings, and with them its bytes.
    as_written = {hashlib.sha256(f.to_text().encode()).hexdigest() for f in data.suite}
    for path in fixture_files(data.suite_dir):
        digest = listed.pop(path.name, "")
        if digest not in as_written and digest != sha256(path):
            yield Finding(path, 1, "was changed or added after the manifest was written")
    about = {f.fixture_id: f.metadata | {"category": f.category} for f in data.suite}
    for entry in entries:
        if differs := difference(entry, about.get(name := as_name(entry.get("fixture_id")), {})):
            yield data.manifest.finding(f"{differs}, going by the fixture {brief(name)}")
    for name in listed:
        yield data.manifest.finding(f"lists {brief(name)}, which is not in the suite")


def splits_match_suite(data: Dataset) -> Iterator[Finding]:
    """The splits are those that their mode and seed give, and every row is in its fixture's."""
    assert data.splits
    stored = data.splits.data
    assignments = data.splits.part("assignments")
    for name, rows in data.fixtures.items():
        if (stated := rows[0].name("split")) != assignments.get(name):
            yield rows[0].finding(
                f"split is {brief(stated)}, but {data.splits.file.name} gives "
                f"{brief(assignments.get(name))}. Build again, or name the file with --splits"
            )
    mode, seed = stored.get("mode", "custom"), stored.get("seed")
    recipe = {"split_mode": mode, "seed": seed}
    if data.metadata and (differs := difference(data.metadata.data, recipe)):
        yield data.metadata.finding(f"{differs}, going by {data.splits.file.name}")
    if mode in SPLIT_MODES and isinstance(seed, int) and data.suite:
        held_out = data.splits.name("held_out_category") or None
        try:
            differs = difference(stored, split(data.suite, mode, seed, held_out))
        except ArenaError as error:
            differs = str(error)
        if differs:
            yield data.splits.finding(
                f"{differs}, going by the mode and the seed. If you chose the splits, remove `mode`"
            )


def rows_match_suite(data: Dataset) -> Iterator[Finding]:
    """Measuring the suite again gives the same rows, telemetry and group values."""
    if not data.suite:
        return
    attempts = []
    for meter in possible_meters(data.metadata.part("scoring") if data.metadata else {}):
        if not (findings := list(_measured_again(data, meter))):
            return
        attempts.append(findings)
    yield from min(attempts, key=len)


def _measured_again(data: Dataset, meter: type[ContextMeter]) -> Iterator[Finding]:
    files, origin = data.files, "the suite"
    again = Measurements("candidate" if data.has_ablations else "group", meter)
    # A user may leave a feature out of all rows. Left out of only some, it could be a leak.
    in_use = {name for row in data.rows for name in row.features}
    for fixture in data.suite:
        if not (rows := data.fixtures.get(fixture.fixture_id)):
            yield data.about_rows(f"the suite's fixture {brief(fixture.fixture_id)} has no rows")
            continue
        derived = again.take(fixture, rows[0].name("split"))
        for row in derived.rows:
            row["features"] = {k: v for k, v in row["features"].items() if k in in_use}
        runs = data.runs.get(fixture.fixture_id, [])
        yield from _compare(files.rows, rows, derived.rows, ROW_KEY, origin)
        yield from _compare(files.telemetry, runs, derived.telemetry, RUN_KEY, origin)
    known = {fixture.fixture_id for fixture in data.suite}
    for name, rows in data.fixtures.items():
        if name not in known:
            yield rows[0].finding(f"the fixture {brief(name)} is not in the suite")
    groups = (values | {"group": group} for group, values in again.group_values().items())
    yield from _compare(files.group_value, data.group_values, groups, ("group",), origin)
