"""Target schema v2: rules and measurements joined into what a selector should learn."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.records import Json
from pytest_arena.data.formats.json_text import Parsed
from pytest_arena.selector import vocabulary
from pytest_arena.selector.building.lab import rounded
from pytest_arena.selector.jsonfiles import checked, parse_lines, write_lines
from pytest_arena.selector.rules import Rule, best_profile, rule_for
from pytest_arena.selector.shapes import Shape, TrainingRow
from pytest_arena.selector.vocabulary import PROFILES, TARGET_SCHEMA_VERSION, Label, Visibility

#: Utilities closer than this give no pair.
MIN_MARGIN = 0.01

_BY_LABEL: dict[Label, Visibility] = {
    "helpful": "model_visible",
    "neutral": "receipt_only",
    "too_expensive": "receipt_only",
    "harmful": "excluded",
    "unknown": "unknown",
}


class _Run(Shape):
    fixture_id: str
    intervention: str
    quality: float
    safety: float
    tokens: int
    utility: float


class _Ablation(Shape):
    fixture_id: str
    candidate_id: str
    quality_delta: float
    safety_delta: float
    tokens_delta: float
    utility_delta: float


class _Telemetry:
    def __init__(self, path: Path, lines: Iterable[Parsed]) -> None:
        self.path = path
        self.runs: dict[tuple[str, str], _Run] = {}
        self.ablations: dict[tuple[str, str], _Ablation] = {}
        for parsed in lines:
            if parsed.value and parsed.value.get("intervention") == "candidate":
                ablation = checked(_Ablation, path, parsed)
                self.ablations[ablation.fixture_id, ablation.candidate_id] = ablation
            else:
                run = checked(_Run, path, parsed)
                self.runs[run.fixture_id, run.intervention] = run

    def profiles(self, fixture_id: str) -> Json:
        runs = {name: self.run(fixture_id, name) for name in PROFILES}
        utilities: dict[str, float] = {name: run.utility for name, run in runs.items()}
        costs: dict[str, float] = {name: run.tokens for name, run in runs.items()}
        best = best_profile(utilities, costs)
        return {"best_profile": best, "profile_utilities": utilities, "profile_token_costs": costs}

    def run(self, fixture_id: str, intervention: str) -> _Run:
        if (fixture_id, intervention) not in self.runs:
            raise ArenaError(
                f"{display_path(self.path)} has no {intervention!r} run of {fixture_id}. "
                "Run `arena selector value` again."
            )
        return self.runs[fixture_id, intervention]

    def marginals(self, row: TrainingRow) -> Json:
        """From the candidate's own ablation if there is one, else from that of its group."""
        if own := self.ablations.get((row.fixture_id, row.candidate_id)):
            quality, safety, utility = own.quality_delta, own.safety_delta, own.utility_delta
            tokens, cost = own.tokens_delta, row.features.tokens
        else:
            having = self.run(row.fixture_id, "compact")
            lacking = self.run(row.fixture_id, f"no_{row.features.group}")
            quality, safety = having.quality - lacking.quality, having.safety - lacking.safety
            utility = having.utility - lacking.utility
            tokens = cost = having.tokens - lacking.tokens
        values = {
            "marginal_quality_delta": quality,
            "marginal_token_delta": tokens,
            "marginal_safety_delta": safety,
            "marginal_utility": utility,
            "value_per_token": utility / max(1, cost),
        }
        known = {key: None if row.utility is None else rounded(n) for key, n in values.items()}
        return known | {"marginal_utility_level": "candidate" if own else "group"}


def _visibility(row: TrainingRow, rule: Rule) -> tuple[Visibility, str]:
    if rule.required:
        return "model_visible", rule.reason
    if row.features.status == "quarantined":
        return "safety_label_only", rule.reason
    if rule.forbidden:
        return "receipt_only", rule.reason
    if row.features.status == "superseded":
        return "excluded", "superseded"
    return _BY_LABEL[row.label], "not_measured" if row.utility is None else f"measured_{row.label}"


def _target(row: TrainingRow, profiles: Json, marginals: Json) -> Json:
    rule = rule_for(row.features.group, row.features.status, row.features.is_hard)
    visibility, why = _visibility(row, rule)
    return {
        "schema_version": TARGET_SCHEMA_VERSION,
        "row_id": row.row_id,
        "fixture_id": row.fixture_id,
        "is_hard_invariant": rule.required or rule.forbidden,
        "required_by_rule": rule.required,
        "forbidden_by_rule": rule.forbidden,
        "hard_invariant_reason": rule.reason if rule.required or rule.forbidden else None,
        **profiles,
        **marginals,
        "visibility_target": visibility,
        "visibility_target_reason": why,
        "model_visible_allowed": row.features.status == "active",
        "receipt_visible_allowed": row.features.status != "quarantined",
        "raw_content_allowed_model_visible": row.features.status == "active",
    }


def derive_targets(
    rows_file: Path, rows: Iterable[Parsed], telemetry_file: Path, runs: Iterable[Parsed]
) -> list[Json]:
    """The targets that follow from these lines of the two files."""
    telemetry = _Telemetry(telemetry_file, runs)
    profiles = cache(telemetry.profiles)
    valid = (checked(TrainingRow, rows_file, parsed) for parsed in rows)
    return [_target(row, profiles(row.fixture_id), telemetry.marginals(row)) for row in valid]


class _Ranked(NamedTuple):
    """The keys of a target that decide its pairs. It sorts by utility."""

    marginal_utility: float
    row_id: str
    required_by_rule: bool
    forbidden_by_rule: bool
    model_visible_allowed: bool


def derive_pairs(targets: Iterable[Json]) -> list[Json]:
    by_fixture = defaultdict(list)
    for target in targets:
        if target["marginal_utility"] is not None:
            ranked = _Ranked(*(target[key] for key in _Ranked._fields))
            by_fixture[target["fixture_id"]].append(ranked)
    return [pair for name, rows in by_fixture.items() for pair in _pairs(name, rows)]


def _pairs(fixture_id: str, rows: list[_Ranked]) -> Iterator[Json]:
    """Each candidate over the nearest and the median of those that measured worse.

    A pair that a rule would reverse is left out. Utility falls along every pair, so there can be
    no cycle.
    """
    ranking = sorted(rows, reverse=True)
    for better in ranking:
        worse = [
            row
            for row in ranking
            if better.marginal_utility - row.marginal_utility >= MIN_MARGIN
            and (better.required_by_rule or not row.required_by_rule)
        ]
        if not worse or not better.model_visible_allowed:
            continue
        for other in dict.fromkeys([worse[0], worse[len(worse) // 2]]):
            yield {
                "schema_version": TARGET_SCHEMA_VERSION,
                "fixture_id": fixture_id,
                "preferred_row_id": better.row_id,
                "other_row_id": other.row_id,
                "margin": rounded(better.marginal_utility - other.marginal_utility),
                "reason": _reason(better, other),
            }


def _reason(better: _Ranked, other: _Ranked) -> str:
    if other.forbidden_by_rule:
        return "other_is_forbidden"
    if better.required_by_rule and not other.required_by_rule:
        return "preferred_is_required"
    return "higher_measured_utility"


def write_targets(rows_file: Path, telemetry_file: Path, out: Path) -> tuple[int, int]:
    """Write the targets and the pairs, and return how many there are of each."""
    rows, runs = parse_lines(rows_file), parse_lines(telemetry_file)
    targets = derive_targets(rows_file, rows, telemetry_file, runs)
    if not targets:
        raise ArenaError(
            f"{display_path(rows_file)} has no rows. Run `arena selector value` again."
        )
    pairs = derive_pairs(targets)
    write_lines(out / vocabulary.TARGETS, targets)
    write_lines(out / vocabulary.PAIRS, pairs)
    return len(targets), len(pairs)
