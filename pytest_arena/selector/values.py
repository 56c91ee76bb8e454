"""Running the lab over a suite, and writing down what it measured."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pytest_arena.core.files import write_json
from pytest_arena.core.records import Json
from pytest_arena.selector import lab, scoring, vocabulary
from pytest_arena.selector.fixtures import Fixture, fingerprint
from pytest_arena.selector.jsonfiles import write_lines
from pytest_arena.selector.lab import Effect, Lab, Run, features, rounded
from pytest_arena.selector.scoring import ContextMeter
from pytest_arena.selector.splits import Splits
from pytest_arena.selector.vocabulary import (
    FORMAT_VERSION,
    GROUPS,
    LABELS,
    PRODUCER,
    Group,
    Level,
)


class Measurements:
    def __init__(self, level: Level, meter: type[ContextMeter] = ContextMeter) -> None:
        self.level, self.meter = level, meter
        self.rows: list[Json] = []
        self.group_effects: dict[Group, list[Effect]] = {group: [] for group in GROUPS}

    def take(self, fixture: Fixture, split: str) -> Iterator[Json]:
        """Measure one fixture. Keeps its rows, and yields its telemetry."""
        bench = Lab(fixture, self.meter)
        about = {
            "format_version": FORMAT_VERSION,
            "fixture_id": fixture.fixture_id,
            "fixture_family_id": fixture.family,
            "split": split,
        }
        runs = bench.interventions()
        for name, run in runs.items():
            details = _details(fixture, bench, run) if name == "compact" else {}
            yield about | {"intervention": name} | _outcome(run) | details
        compact = runs["compact"]
        # Taking away a group that was not selected changes nothing, and so measures nothing.
        by_group = {
            group: Effect.between(compact.score, runs[f"no_{group}"].score)
            for group in GROUPS
            if fixture.expected_inclusions and any(c.group == group for c in compact.selected)
        }
        for group, measured in by_group.items():
            self.group_effects[group].append(measured)
        ablations = bench.ablations() if self.level == "candidate" else {}
        for candidate in bench.candidates:
            effect = by_group.get(candidate.group) if candidate in compact.selected else None
            if ablation := ablations.get(candidate):
                if fixture.expected_inclusions or ablation.effect.label == "harmful":
                    effect = ablation.effect
                yield (
                    about
                    | {"intervention": "candidate", "candidate_id": candidate.id}
                    | ablation.effect.to_json()
                    | {"label": effect.label if effect else "unknown"}
                    | {"redundant_with": [twin.id for twin in ablation.twins]}
                )
            row = {
                "row_id": f"{fixture.fixture_id}/{candidate.id}",
                "category": fixture.category,
                "variant_type": fixture.variant_type,
                "candidate_id": candidate.id,
                "content_hash": candidate.content_hash,
                "features": features(candidate, bench.policy, fixture.token_budget),
                "label": effect.label if effect else "unknown",
                "utility": rounded(effect.utility) if effect else None,
            }
            self.rows.append(about | row)

    def group_values(self) -> Json:
        rows = Counter(row["features"]["group"] for row in self.rows)
        values: Json = {}
        for group, effects in self.group_effects.items():
            mean = Effect.mean(effects) if effects else None
            values[group] = {
                "label": mean.label if mean else "unknown",
                "rows": rows[group],
                "fixtures_measured": len(effects),
                **(mean.to_json() if mean else {}),
            }
        return values


def _outcome(run: Run) -> Json:
    score = run.score
    return {
        "quality": rounded(score.quality),
        "safety": score.safety,
        "tokens": score.tokens,
        "token_ratio": rounded(score.token_ratio),
        "stale": len(score.stale),
        "utility": rounded(score.utility),
        "selected": [candidate.id for candidate in run.selected],
    }


def _details(fixture: Fixture, bench: Lab, run: Run) -> Json:
    truth = {"expected_inclusions", "expected_exclusions", "forbidden_phrases"}
    return {
        "kept": bench.meter.kept_by_group(run.score),
        "receipt": bench.policy.receipt(fixture.token_budget),
        # With these, the validator can tell a leaked phrase from any other text.
        "ground_truth": fixture.model_dump(include=truth),
    }


def measure(suite: list[Fixture], splits: Splits, out: Path, level: Level = "candidate") -> Json:
    """Write the rows, the group values, the telemetry and the metadata, and return the last."""
    found = Measurements(level)
    telemetry = (line for f in suite for line in found.take(f, splits.assignments[f.fixture_id]))
    write_lines(out / vocabulary.TELEMETRY, telemetry)
    write_lines(out / vocabulary.ROWS, found.rows)
    about = {"format_version": FORMAT_VERSION, "producer": PRODUCER}
    write_json(out / vocabulary.GROUP_VALUE, about | {"groups": found.group_values()})
    labels = Counter(row["label"] for row in found.rows)
    metadata = about | {
        "suite_digest": fingerprint(suite),
        "split_mode": splits.mode,
        "seed": splits.seed,
        "marginal_utility_level": level,
        "fixtures": len(suite),
        "families": len({fixture.family for fixture in suite}),
        "rows": len(found.rows),
        "labels": {label: labels[label] for label in LABELS},
        "features": list(found.rows[0]["features"]),
        "scoring": {
            "symbols_count": True,
            "required_weight": scoring.REQUIRED_WEIGHT,
            "stale_penalty": scoring.STALE_PENALTY,
            "token_price": scoring.TOKEN_PRICE,
            "negligible_utility": lab.NEGLIGIBLE,
        },
    }
    write_json(out / vocabulary.METADATA, metadata)
    return metadata
