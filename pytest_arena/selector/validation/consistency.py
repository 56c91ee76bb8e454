"""Whether the files tell the same story."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from statistics import fmean
from typing import Any

from pytest_arena.core.records import Json
from pytest_arena.selector import policy
from pytest_arena.selector.candidates import Candidate
from pytest_arena.selector.jsonfiles import brief
from pytest_arena.selector.lab import Effect
from pytest_arena.selector.rules import best_profile
from pytest_arena.selector.validation.dataset import (
    Dataset,
    Finding,
    Line,
    as_list,
    as_name,
    as_number,
    as_object,
    group_by,
)
from pytest_arena.selector.validation.derivation import difference, underived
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

#: A number that one file repeats from another: the line and its field, the value, where it came
#: from, and what it was there. None makes no claim.
_Echo = tuple[Line, str, float | None, Line, float | None]
_Runs = dict[tuple[str, str, str], Line]


def _mismatches(echoes: Iterable[_Echo]) -> Iterator[Finding]:
    """Another program may mean something else by a field. If it mostly agrees, it does not."""
    agreeing: dict[str, int] = defaultdict(int)
    wrong = defaultdict(list)
    for line, field, value, origin, original in echoes:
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


def files_consistent(data: Dataset) -> Iterator[Finding]:
    """Rows, targets, group values and telemetry agree."""
    runs = {
        (run.name("fixture_id"), run.name("intervention"), run.name("candidate_id")): run
        for run in data.telemetry
    }
    for rows in data.fixtures.values():
        for row in rows[1:]:
            yield from _other_identity(row, rows[0], ("fixture_family_id", "category"))
    yield from _targets_match_rows(data)
    yield from _telemetry_matches_rows(data)
    yield from _group_values_match_rows(data)
    if data.is_native:
        yield from underived(data, pairs=False)
        yield from _rows_are_measured(data, runs)
        yield from _group_values_are_measured(data, runs)
        yield from _totals_match_rows(data)
    else:
        yield from _mismatches(_target_echoes(data, runs))
    if data.is_native and not data.suite_dir:
        yield from _features_match_receipts(data)


def _other_identity(line: Line, row: Line, keys: Iterable[str] = _IDENTITY) -> Iterator[Finding]:
    for key in keys:
        if line.data.get(key, row.data.get(key)) == row.data.get(key):
            continue
        if (here := line.name(key)) and (there := row.name(key)) and here != there:
            yield line.finding(f"{key} is {brief(here)}, but {brief(there)} in {row.place}")


def _targets_match_rows(data: Dataset) -> Iterator[Finding]:
    for row in data.rows if data.files.targets else []:
        if not data.targets_of(row):
            yield row.finding(f"the row {brief(row.name('row_id'))} has no target")
    for target in data.targets:
        if rows := data.by_row_id.get(target.name("row_id")):
            yield from _other_identity(target, rows[0])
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
    given = as_object(target.data.get(key))
    return {name: n for name in PROFILES if (n := as_number(given.get(name))) is not None}


def _telemetry_matches_rows(data: Dataset) -> Iterator[Finding]:
    def fixture_of(run: Line) -> str:
        rows = data.by_row_id.get(run.name("row_id"))
        return run.name("fixture_id") or (rows[0].name("fixture_id") if rows else "")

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
            named += as_list(run.data.get("selected")) if data.is_native else []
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
    rows = group_by(data.rows, lambda row: row.feature("group"))
    entries = group_by(data.group_values, "group")
    for group in GROUPS:
        found = rows.get(group, [])
        if found and group not in entries:
            yield found[0].finding(f"the group {group} is not in {data.files.group_value.name}")
        elif len(entries.get(group, [])) == 1:
            [entry] = entries[group]
            stated = entry.number("rows" if "rows" in entry.data else "row_count")
            if stated not in (None, len(found)):
                yield entry.finding(f"{group} is said to have {stated} rows, but has {len(found)}")


def _target_echoes(data: Dataset, runs: _Runs) -> Iterator[_Echo]:
    for row in data.rows:
        fixture, utility = row.name("fixture_id"), row.number("utility")
        if ablation := runs.get((fixture, "candidate", row.name("candidate_id"))):
            yield row, "utility", utility, ablation, ablation.number("utility_delta")
        for target in data.targets_of(row):
            yield target, "marginal_utility", target.number("marginal_utility"), row, utility
            for field, name in _MARGINALS.items():
                if ablation:
                    yield target, field, target.number(field), ablation, ablation.number(name)
            for field, name in _PROFILE_FIELDS.items():
                for profile, value in _by_profile(target, field).items():
                    if run := runs.get((fixture, profile, "")):
                        yield target, f"{field}.{profile}", value, run, run.number(name)


def _rows_are_measured(data: Dataset, runs: _Runs) -> Iterator[Finding]:
    has_ablations = any(intervention == "candidate" for _, intervention, _ in runs)
    for row in data.rows if has_ablations else []:
        if not (run := runs.get((row.name("fixture_id"), "candidate", row.name("candidate_id")))):
            yield row.finding("no line of the telemetry measures this candidate")
            continue
        label = run.name("label")
        utility = None if label == "unknown" else run.number("utility_delta")
        if differs := difference(row.data, {"label": label, "utility": utility}):
            yield row.finding(f"{differs}, going by {run.place}")


def _totals_match_rows(data: Dataset) -> Iterator[Finding]:
    labels = Counter(row.name("label") for row in data.rows)
    totals = {
        "rows": len(data.rows),
        "fixtures": len(data.fixtures),
        "families": len(data.families),
    }
    totals_and_labels = totals | {"labels": {label: labels[label] for label in LABELS}}
    if data.metadata and (differs := difference(data.metadata.data, totals_and_labels)):
        yield data.metadata.finding(f"{differs}, going by the rows")


def _features_match_receipts(data: Dataset) -> Iterator[Finding]:
    """Without the suite, a receipt still has a candidate's text, its place and the budget."""
    for run in data.compact_runs:
        receipt = as_object(run.data.get("receipt"))
        names = [
            as_object(entry).get("candidate_id") for entry in as_list(receipt.get("candidates"))
        ]
        # A safety label shares the position of the event that it stands for.
        positions = list(accumulate(not as_name(name).endswith(":label") for name in names))
        for name, position in zip(names, positions, strict=True):
            if not (row := data.candidate(run.name("fixture_id"), name)):
                yield run.finding(f"the candidate {brief(name)} has no training row")
                continue
            share = (as_number(row.features.get("tokens")) or 0) / (
                as_number(receipt.get("token_budget")) or 1
            )
            derived: Json = {
                "recency": round(position / (positions[-1] or 1), 3),
                "budget_share": round(share, 3),
            }
            if (text := data.texts.get(row)) and "recurrences" in row.features:
                group: Any = row.feature("group")
                back = bool(row.features.get("recurrences"))
                said = Candidate(
                    id="", group=group, kind="", source="", text=text, position=0, recurrences=back
                )
                derived |= {
                    "tokens": count_tokens(policy.line(said)),
                    "content_hash": said.content_hash,
                }
            stated = row.data | row.features
            if differs := difference(stated, {k: v for k, v in derived.items() if k in stated}):
                yield row.finding(f"{differs}, going by {run.place}")


def _group_values_are_measured(data: Dataset, runs: _Runs) -> Iterator[Finding]:
    for entry in data.group_values:
        pairs = [
            (having, lacking)
            for name in data.fixtures
            if (having := runs.get((name, "compact", "")))
            and (lacking := runs.get((name, f"no_{entry.name('group')}", "")))
            and having.data.get("selected") != lacking.data.get("selected")
            and as_object(having.data.get("ground_truth")).get("expected_inclusions")
        ]
        means = {
            name: fmean((a.number(name) or 0) - (b.number(name) or 0) for a, b in pairs)
            for name in (Effect._fields if pairs else ())
        }
        for name, mean in means.items():
            stated = entry.number(f"{name}_delta")
            if stated is not None and abs(stated - mean) > TOLERANCE:
                yield entry.finding(f"{name}_delta is {stated:g}, but the runs give {mean:g}")
        label = Effect(**means).label if pairs else "unknown"
        if entry.name("label") not in (label, "unknown"):
            yield entry.finding(
                f"the label is {brief(entry.name('label'))}, but the runs give {label!r}"
            )
