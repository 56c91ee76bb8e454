"""Whether the files tell the same story."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from pytest_arena.core.records import Json
from pytest_arena.selector import policy
from pytest_arena.selector.building.lab import Effect
from pytest_arena.selector.candidates import content_hash
from pytest_arena.selector.jsonfiles import brief
from pytest_arena.selector.rules import best_profile
from pytest_arena.selector.validation.dataset import Dataset
from pytest_arena.selector.validation.derivation import difference, targets_follow
from pytest_arena.selector.validation.lines import (
    RUN_KEY,
    Finding,
    Line,
    as_name,
    as_number,
    group_by,
)
from pytest_arena.selector.vocabulary import GROUPS, INTERVENTIONS, LABELS, PROFILES
from pytest_arena.selector.wording import count_tokens

#: Leaves room for rounding to four places.
TOLERANCE = 2e-4

_IDENTITY = ("fixture_id", "fixture_family_id", "category", "split", "candidate_id")
_MARGINALS = {
    "marginal_quality_delta": "quality_delta",
    "marginal_token_delta": "tokens_delta",
    "marginal_safety_delta": "safety_delta",
    "marginal_utility": "utility_delta",
}
_PROFILE_FIELDS = {"profile_utilities": "utility", "profile_token_costs": "tokens"}

#: The lines of the telemetry by their `RUN_KEY`.
_Runs = dict[tuple[str, ...], Line]


def files_consistent(data: Dataset) -> Iterator[Finding]:
    """Rows, targets, group values and telemetry agree."""
    runs = {run.identity(RUN_KEY): run for run in data.telemetry}
    for first, *others in data.fixtures.values():
        for row in others:
            yield from _other_identity(row, first, ("fixture_family_id", "category"))
    yield from _targets_match_rows(data)
    yield from _telemetry_matches_rows(data)
    yield from _group_values_match_rows(data)
    if not data.is_native:
        yield from _repeats_agree(_repeated_numbers(data, runs))
        return
    yield from targets_follow(data)
    if data.has_ablations:
        yield from _rows_are_measured(data, runs)
    yield from _group_values_are_measured(data, runs)
    yield from _totals_match_rows(data)
    if not data.suite_dir:
        yield from _features_match_receipts(data)


def _other_identity(line: Line, row: Line, keys: Iterable[str] = _IDENTITY) -> Iterator[Finding]:
    """Each of these ids that both lines have, and in which they differ."""
    for key in keys:
        if line.data.get(key, row.data.get(key)) == row.data.get(key):
            continue
        if (here := line.name(key)) and (there := row.name(key)) and here != there:
            yield line.finding(f"{key} is {brief(here)}, but {brief(there)} in {row.place}")


def _targets_match_rows(data: Dataset) -> Iterator[Finding]:
    for row in data.rows:
        if data.files.targets and not data.targets_of(row):
            yield row.finding(f"the row {brief(row.name('row_id'))} has no target")
    for target in data.targets:
        if own_row := data.row(target.name("row_id")):
            yield from _other_identity(target, own_row)
        else:
            yield target.finding(f"the target {brief(target.name('row_id'))} has no training row")
        utilities = _by_profile(target, "profile_utilities")
        costs = _by_profile(target, "profile_token_costs")
        stated = target.name("best_profile")
        if len(utilities) == len(costs) == len(PROFILES) and stated in PROFILES:
            best = best_profile(utilities, costs)
            if stated != best:
                yield target.finding(f"best_profile is {stated}, but its own numbers give {best}")


def _by_profile(target: Line, key: str) -> dict[str, float]:
    given = target.part(key)
    return {name: n for name in PROFILES if (n := as_number(given.get(name))) is not None}


def _telemetry_matches_rows(data: Dataset) -> Iterator[Finding]:
    def fixture_of(run: Line) -> str:
        row = data.row(run.name("row_id"))
        return run.name("fixture_id") or (row.name("fixture_id") if row else "")

    by_fixture = group_by(data.telemetry, fixture_of)
    for name, rows in data.fixtures.items():
        if name not in by_fixture:
            yield rows[0].finding(f"the fixture {brief(name)} has no telemetry")
    for name, runs in by_fixture.items():
        if not (rows := data.fixtures.get(name, [])):
            yield runs[0].finding(f"the fixture {brief(name)} has no training rows")
            continue
        known = {row.name(key) for row in rows for key in ("candidate_id", "row_id")}
        for run in runs:
            yield from _other_identity(run, rows[0], ("fixture_family_id", "category", "split"))
            named = [run.name("candidate_id"), run.name("row_id")]
            if data.is_native:
                named += run.items("selected")
            if absent := [n for n in named if n and isinstance(n, str) and n not in known]:
                yield run.finding(f"the candidate {brief(absent[0])} has no training row")
        done = {run.name("intervention") for run in runs}
        if data.is_native and (lacking := [name for name in INTERVENTIONS if name not in done]):
            yield runs[0].finding(f"the fixture {brief(name)} lacks the run {lacking[0]!r}")
    for run, row, entry in data.receipts():
        for key in ("group", "status"):
            if row and entry.get(key, row.feature(key)) != row.feature(key):
                here, there = brief(row.feature(key)), brief(entry[key])
                yield row.finding(f"features.{key} is {here}, but {there} in {run.place}")


def _group_values_match_rows(data: Dataset) -> Iterator[Finding]:
    entries = group_by(data.group_values, "group")
    for group in GROUPS:
        found = data.by_group.get(group, [])
        if found and group not in entries:
            yield found[0].finding(f"the group {group} is not in {data.files.group_value.name}")
        elif len(entries.get(group, [])) == 1:
            [entry] = entries[group]
            stated = entry.number("rows" if "rows" in entry.data else "row_count")
            if stated not in (None, len(found)):
                yield entry.finding(f"{group} is said to have {stated} rows, but has {len(found)}")


class _Repeat(NamedTuple):
    """A number that one line repeats from another."""

    line: Line
    field: str
    value: float | None
    origin: Line
    original: float | None


def _repeated_numbers(data: Dataset, runs: _Runs) -> Iterator[_Repeat]:
    for row in data.rows:
        fixture, utility = row.name("fixture_id"), row.number("utility")
        if ablation := runs.get((fixture, "candidate", row.name("candidate_id"))):
            yield _Repeat(row, "utility", utility, ablation, ablation.number("utility_delta"))
        for target in data.targets_of(row):
            stated = target.number("marginal_utility")
            yield _Repeat(target, "marginal_utility", stated, row, utility)
            if ablation:
                for field, name in _MARGINALS.items():
                    stated = target.number(field)
                    yield _Repeat(target, field, stated, ablation, ablation.number(name))
            for field, name in _PROFILE_FIELDS.items():
                for profile, stated in _by_profile(target, field).items():
                    if run := runs.get((fixture, profile, "")):
                        yield _Repeat(target, f"{field}.{profile}", stated, run, run.number(name))


def _repeats_agree(repeats: Iterable[_Repeat]) -> Iterator[Finding]:
    """Only a field that mostly agrees counts: another program may mean something else by it."""
    agreeing: Counter[str] = Counter()
    wrong = defaultdict(list)
    for line, field, value, origin, original in repeats:
        if value is None or original is None:
            continue
        if abs(value - original) <= TOLERANCE:
            agreeing[field] += 1
        else:
            message = f"{field} is {value:g}, but {origin.place} gives {original:g}"
            wrong[field].append(line.finding(message))
    for field, findings in wrong.items():
        if len(findings) < agreeing[field]:
            yield from findings


def _rows_are_measured(data: Dataset, runs: _Runs) -> Iterator[Finding]:
    for row in data.rows:
        if not (run := runs.get((row.name("fixture_id"), "candidate", row.name("candidate_id")))):
            yield row.finding("no line of the telemetry measures this candidate")
            continue
        label = run.name("label")
        utility = None if label == "unknown" else run.number("utility_delta")
        if differs := difference(row.data, {"label": label, "utility": utility}):
            yield row.finding(f"{differs}, going by {run.place}")


def _totals_match_rows(data: Dataset) -> Iterator[Finding]:
    totals = {
        "rows": len(data.rows),
        "fixtures": len(data.fixtures),
        "families": len(data.families),
        "labels": data.tally("label", LABELS),
    }
    if data.metadata and (differs := difference(data.metadata.data, totals)):
        yield data.metadata.finding(f"{differs}, going by the rows")


def _features_match_receipts(data: Dataset) -> Iterator[Finding]:
    """Without the suite, a receipt still has a candidate's text, its place and the budget."""
    for run in data.compact_runs:
        budget = as_number(run.part("receipt").get("token_budget")) or 1
        names = [entry.get("candidate_id") for entry in run.receipt_entries()]
        # A safety label shares the position of the event that it stands for.
        positions = list(accumulate(0 if as_name(n).endswith(":label") else 1 for n in names))
        for name, position in zip(names, positions, strict=True):
            if not (row := data.candidate(run.name("fixture_id"), name)):
                yield run.finding(f"the candidate {brief(name)} has no training row")
                continue
            derived: Json = {
                "recency": round(position / (positions[-1] or 1), 3),
                "budget_share": round((as_number(row.features.get("tokens")) or 0) / budget, 3),
            }
            if (text := data.texts.get(row)) and "recurrences" in row.features:
                shown = policy.line_of(
                    text, row.feature("group"), bool(row.features["recurrences"])
                )
                derived |= {"tokens": count_tokens(shown), "content_hash": content_hash(text)}
            stated = row.data | row.features
            if differs := difference(stated, {k: v for k, v in derived.items() if k in stated}):
                yield row.finding(f"{differs}, going by {run.place}")


def _group_values_are_measured(data: Dataset, runs: _Runs) -> Iterator[Finding]:
    """A group's value is its mean effect, over the fixtures in which it changed the context."""
    for entry in data.group_values:
        pairs = [
            (having, lacking)
            for name in data.fixtures
            if (having := runs.get((name, "compact", "")))
            and (lacking := runs.get((name, f"no_{entry.name('group')}", "")))
            and having.data.get("selected") != lacking.data.get("selected")
            and having.part("ground_truth").get("expected_inclusions")
        ]
        means = {}
        if pairs:
            for name in Effect._fields:
                means[name] = fmean((a.number(name) or 0) - (b.number(name) or 0) for a, b in pairs)
        for name, mean in means.items():
            stated = entry.number(f"{name}_delta")
            if stated is not None and abs(stated - mean) > TOLERANCE:
                yield entry.finding(f"{name}_delta is {stated:g}, but the runs give {mean:g}")
        label = Effect(**means).label if pairs else "unknown"
        if entry.name("label") not in (label, "unknown"):
            yield entry.finding(
                f"the label is {brief(entry.name('label'))}, but the runs give {label!r}"
            )
