"""Running the lab over a suite, and writing down what it measured."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pytest_arena.core.files import write_json
from pytest_arena.core.records import Json
from pytest_arena.selector import scoring, vocabulary
from pytest_arena.selector.building.lab import NEGLIGIBLE, Ablation, Effect, Lab, Run, rounded
from pytest_arena.selector.building.splits import Splits
from pytest_arena.selector.candidates import Candidate, content_hash
from pytest_arena.selector.fixtures import Fixture, fingerprint
from pytest_arena.selector.jsonfiles import write_lines
from pytest_arena.selector.scoring import ContextMeter
from pytest_arena.selector.vocabulary import FORMAT_VERSION, GROUPS, LABELS, Group, Label, Level


class Measured(NamedTuple):
    """One fixture's lines in the two files."""

    rows: list[Json]
    telemetry: list[Json]


class Measurements:
    """Measures one fixture after another, and adds up what each group of state is worth."""

    def __init__(self, level: Level, meter: type[ContextMeter] = ContextMeter) -> None:
        self._level, self._meter = level, meter
        self._group_rows: Counter[Group] = Counter()
        self._group_effects: dict[Group, list[Effect]] = {group: [] for group in GROUPS}

    def take(self, fixture: Fixture, split: str) -> Measured:
        lab = Lab(fixture, self._meter)
        runs = lab.interventions()
        telemetry = {name: {"intervention": name} | _outcome(run) for name, run in runs.items()}
        telemetry["compact"] |= _details(fixture, lab, runs["compact"])
        lines = list(telemetry.values())

        by_group = _effects_of_groups(runs) if fixture.expected_inclusions else {}
        for group, effect in by_group.items():
            self._group_effects[group].append(effect)
        self._group_rows.update(candidate.group for candidate in lab.candidates)

        # A selected candidate has its group's effect, unless its own is measured.
        effects = {c: by_group[c.group] for c in runs["compact"].selected if c.group in by_group}
        if self._level == "candidate":
            for candidate, ablation in lab.ablations().items():
                # Where nothing is expected nothing can help, but harm still shows.
                if fixture.expected_inclusions or ablation.effect.label == "harmful":
                    effects[candidate] = ablation.effect
                lines.append(_ablation_line(candidate, ablation, effects.get(candidate)))

        rows = [_row(fixture, lab, c, effects.get(c)) for c in lab.candidates]
        about = {
            "format_version": FORMAT_VERSION,
            "fixture_id": fixture.fixture_id,
            "fixture_family_id": fixture.family,
            "split": split,
        }
        return Measured([about | row for row in rows], [about | line for line in lines])

    def group_values(self) -> Json:
        values: Json = {}
        for group, effects in self._group_effects.items():
            mean = Effect.mean(effects) if effects else None
            values[group] = {
                "label": _label(mean),
                "rows": self._group_rows[group],
                "fixtures_measured": len(effects),
                **(mean.to_json() if mean else {}),
            }
        return values


def _effects_of_groups(runs: dict[str, Run]) -> dict[Group, Effect]:
    """Only of the groups that were selected: taking away any other changes nothing."""
    compact = runs["compact"]
    groups = {candidate.group for candidate in compact.selected}
    return {group: Effect.between(compact.score, runs[f"no_{group}"].score) for group in groups}


def _label(effect: Effect | None) -> Label:
    return effect.label if effect else "unknown"


def _row(fixture: Fixture, lab: Lab, candidate: Candidate, effect: Effect | None) -> Json:
    return {
        "row_id": f"{fixture.fixture_id}/{candidate.id}",
        "category": fixture.category,
        "variant_type": fixture.variant_type,
        "candidate_id": candidate.id,
        "content_hash": content_hash(candidate.text),
        "features": lab.policy.features(candidate, fixture.token_budget),
        "label": _label(effect),
        "utility": rounded(effect.utility) if effect else None,
    }


def _ablation_line(candidate: Candidate, ablation: Ablation, effect: Effect | None) -> Json:
    return {
        "intervention": "candidate",
        "candidate_id": candidate.id,
        **ablation.effect.to_json(),
        "label": _label(effect),
        "redundant_with": [twin.id for twin in ablation.twins],
    }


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


def _details(fixture: Fixture, lab: Lab, run: Run) -> Json:
    return {
        "kept": lab.meter.kept_by_group(run.score),
        "receipt": lab.policy.receipt(fixture.token_budget),
        # With these, the validator can tell a leaked phrase from any other text.
        "ground_truth": fixture.model_dump(include=set(vocabulary.TRUTH_KEYS)),
    }


def measure(suite: list[Fixture], splits: Splits, out: Path, level: Level = "candidate") -> Json:
    """Write the rows, the group values, the telemetry and the metadata, and return the last."""
    measurements = Measurements(level)
    rows: list[Json] = []

    def telemetry() -> Iterator[Json]:  # written as it comes, to save memory
        for fixture in suite:
            measured = measurements.take(fixture, splits.assignments[fixture.fixture_id])
            rows.extend(measured.rows)
            yield from measured.telemetry

    write_lines(out / vocabulary.TELEMETRY, telemetry())
    write_lines(out / vocabulary.ROWS, rows)
    about = {"format_version": FORMAT_VERSION, "producer": vocabulary.PRODUCER}
    write_json(out / vocabulary.GROUP_VALUE, about | {"groups": measurements.group_values()})
    labels = Counter(row["label"] for row in rows)
    metadata = about | {
        "suite_digest": fingerprint(suite),
        "split_mode": splits.mode,
        "seed": splits.seed,
        "marginal_utility_level": level,
        "fixtures": len(suite),
        "families": len({fixture.family for fixture in suite}),
        "rows": len(rows),
        "labels": {label: labels[label] for label in LABELS},
        "features": list(rows[0]["features"]),
        "scoring": {
            "symbols_count": True,
            "required_weight": scoring.REQUIRED_WEIGHT,
            "stale_penalty": scoring.STALE_PENALTY,
            "token_price": scoring.TOKEN_PRICE,
            "negligible_utility": NEGLIGIBLE,
        },
    }
    write_json(out / vocabulary.METADATA, metadata)
    return metadata
