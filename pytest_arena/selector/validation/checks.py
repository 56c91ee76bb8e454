"""Every check, and running them all."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from pytest_arena.core.files import display_path
from pytest_arena.selector.validation import (
    consistency,
    derivation,
    leakage,
    pairs,
    safety,
    schema,
    separation,
    sizes,
    stability,
)
from pytest_arena.selector.validation.dataset import Dataset
from pytest_arena.selector.validation.lines import Finding
from pytest_arena.selector.validation.report import Example, Result, Severity, Size, Validation
from pytest_arena.selector.vocabulary import LABELS, SPLITS

MAX_EXAMPLES = 10


class Check(NamedTuple):
    """The function's name is the check's id, and its docstring says what must hold."""

    find: Callable[[Dataset], Iterator[Finding]]
    severity: Severity
    #: The option without which there is nothing to check.
    needs: str = ""

    @property
    def id(self) -> str:
        return self.find.__name__

    @property
    def description(self) -> str:
        return self.find.__doc__ or ""


CHECKS = (
    Check(leakage.no_leakage, "blocker"),
    Check(separation.families_within_one_split, "blocker"),
    Check(safety.hard_invariants_possible, "blocker", "--targets"),
    Check(safety.quarantine_not_model_visible, "blocker"),
    Check(safety.resolved_not_active, "blocker"),
    Check(safety.superseded_not_model_visible, "blocker"),
    Check(schema.utilities_present, "blocker"),
    Check(schema.visibility_known, "blocker", "--targets"),
    Check(schema.schema_valid, "blocker"),
    Check(schema.values_possible, "blocker"),
    Check(consistency.files_consistent, "blocker"),
    Check(pairs.pairs_consistent, "blocker", "--pairwise-targets"),
    Check(derivation.digests_match, "blocker", "--suite"),
    Check(derivation.splits_match_suite, "blocker", "--splits"),
    Check(derivation.rows_match_suite, "blocker", "--suite"),
    Check(sizes.required_state_fits, "warning"),
    Check(sizes.min_families, "warning", "--min-families"),
    Check(sizes.min_fixtures, "warning"),
    Check(sizes.min_rows, "warning"),
    Check(sizes.split_sizes, "warning"),
    Check(sizes.effective_size, "warning"),
    Check(sizes.label_distribution, "warning"),
    Check(sizes.group_coverage, "warning"),
    Check(stability.feature_stability, "warning"),
    Check(stability.feature_drift, "warning"),
    Check(separation.no_near_duplicates, "warning"),
    Check(stability.labels_survive_rewording, "warning"),
    Check(leakage.no_shortcut_feature, "warning"),
    Check(leakage.no_free_text, "warning"),
)


def validate(data: Dataset, relative_to: Path | None = None) -> Validation:
    """Files are named from `relative_to`, or else as the user would type them."""
    given = {
        "--targets": data.files.targets,
        "--pairwise-targets": data.files.pairs,
        "--min-families": data.min_families,
        "--suite": data.suite_dir,
        "--splits": data.splits,
    }
    results = []
    for check in CHECKS:
        skipped = bool(check.needs) and given[check.needs] is None
        findings = [] if skipped else list(check.find(data))
        results.append(
            Result(
                id=check.id,
                severity=check.severity,
                passed=not findings,
                count=len(findings),
                examples=[_example(finding, relative_to) for finding in _spread(findings)],
                description=check.description,
                skipped=f"needs {check.needs}" if skipped else None,
            )
        )
    return Validation(_size(data), results)


def _spread(findings: list[Finding]) -> list[Finding]:
    """The first findings, with the files taking turns so that none crowds out another."""
    seen: Counter[Path] = Counter()
    turns = []
    for finding in findings:
        seen[finding.file] += 1
        turns.append(seen[finding.file])
    first = sorted(range(len(findings)), key=turns.__getitem__)[:MAX_EXAMPLES]
    return [findings[index] for index in sorted(first)]


def _example(finding: Finding, relative_to: Path | None) -> Example:
    file = os.path.relpath(finding.file, relative_to) if relative_to else display_path(finding.file)
    return Example(file, finding.line, finding.message)


def _size(data: Dataset) -> Size:
    return Size(
        rows=len(data.rows),
        fixtures=len(data.fixtures),
        families=len(data.families),
        independent_cases=round(sizes.independent_cases(data), 1),
        targets=len(data.targets),
        pairs=len(data.pairs),
        splits=data.tally("split", SPLITS),
        labels=data.tally("label", LABELS),
    )
