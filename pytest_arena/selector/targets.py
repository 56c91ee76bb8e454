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
from pytest_arena.selector.jsonfiles import checked, parse_lines, write_lines
from pytest_arena.selector.lab import rounded
from pytest_arena.selector.rules import Rule, best_profile, rule_for
from pytest_arena.selector.shapes import Shape, TrainingRow
from pytest_arena.selector.vocabulary import (
    PROFILES,
    TARGET_SCHEMA_VERSION,
    Label,
    Visibility,
)

#: Utilities closer than this give no pair.
MIN_MARGIN = 0.01
MEASURED = "higher_measured_utility"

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
            deltas = own.quality_delta, own.tokens_delta, own.safety_delta, own.utility_delta
            tokens = row.features.tokens
        else:
            having = self.run(row.fixture_id, "compact")
            lacking = self.run(row.fixture_id, f"no_{row.features.group}")
            tokens = having.tokens - lacking.tokens
            quality, safety = having.quality - lacking.quality, having.safety - lacking.safety
            deltas = quality, tokens, safety, having.utility - lacking.utility
        names = ("quality_delta", "token_delta", "safety_delta", "utility")
        values = {f"marginal_{n}": rounded(d) for n, d in zip(names, deltas, strict=True)}
        values["value_per_token"] = rounded(deltas[-1] / max(1, tokens))
        known = dict.fromkeys(values) if row.utility is None else values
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


def _target(row: TrainingRow, rule: Rule, telemetry: _Telemetry, profiles: Json) -> Json:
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
        **telemetry.marginals(row),
        "visibility_target": visibility,
        "visibility_target_reason": why,
        "model_visible_allowed": row.features.status == "active",
        "receipt_visible_allowed": row.features.status != "quarantined",
        "raw_content_allowed_model_visible": row.features.status == "active",
    }


class _Ranked(NamedTuple):
    utility: float
    row_id: str
    rule: Rule
    allowed: bool


def _pairs(fixture_id: str, rows: list[_Ranked]) -> Iterator[Json]:
    """Each candidate over the nearest and the median of those that measured worse.

    A pair that a rule would reverse is left out. Utility falls along every pair, so there can be
    no cycle.
    """
    ranking = sorted(rows, reverse=True)
    for better in (row for row in ranking if row.allowed):
        worse = [
            row
            for row in ranking
            if better.utility - row.utility >= MIN_MARGIN
            and (better.rule.required or not row.rule.required)
        ]
        for other in dict.fromkeys(worse[:1] + worse[len(worse) // 2 :][:1]):
            if other.rule.forbidden:
                reason = "other_is_forbidden"
            elif better.rule.required and not other.rule.required:
                reason = "preferred_is_required"
            else:
                reason = MEASURED
            yield {
                "schema_version": TARGET_SCHEMA_VERSION,
                "fixture_id": fixture_id,
                "preferred_row_id": better.row_id,
                "other_row_id": other.row_id,
                "margin": rounded(better.utility - other.utility),
                "reason": reason,
            }


def derive_targets(
    rows_file: Path, rows: Iterable[Parsed], telemetry_file: Path, runs: Iterable[Parsed]
) -> tuple[list[Json], list[Json]]:
    """The targets and the pairs that follow from these lines of the two files."""
    telemetry = _Telemetry(telemetry_file, runs)
    profiles = cache(telemetry.profiles)
    targets = []
    ranked = defaultdict(list)
    for parsed in rows:
        row = checked(TrainingRow, rows_file, parsed)
        rule = rule_for(row.features.group, row.features.status, row.features.is_hard)
        targets.append(target := _target(row, rule, telemetry, profiles(row.fixture_id)))
        if (utility := target["marginal_utility"]) is not None:
            allowed = target["model_visible_allowed"]
            ranked[row.fixture_id].append(_Ranked(utility, row.row_id, rule, allowed))
    return targets, [pair for name, ranking in ranked.items() for pair in _pairs(name, ranking)]


def write_targets(rows_file: Path, telemetry_file: Path, out: Path) -> tuple[int, int]:
    """Write the targets and the pairs, and return how many there are of each."""
    rows, runs = parse_lines(rows_file), parse_lines(telemetry_file)
    targets, pairs = derive_targets(rows_file, rows, telemetry_file, runs)
    if not targets:
        raise ArenaError(
            f"{display_path(rows_file)} has no rows. Run `arena selector value` again."
        )
    write_lines(out / vocabulary.TARGETS, targets)
    write_lines(out / vocabulary.PAIRS, pairs)
    return len(targets), len(pairs)
