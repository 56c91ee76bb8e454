"""All the steps in one go."""

from pathlib import Path

from pytest_arena.core.files import write_json
from pytest_arena.core.records import Json
from pytest_arena.selector import vocabulary
from pytest_arena.selector.building.scaling import scale
from pytest_arena.selector.building.splits import Splits, split
from pytest_arena.selector.building.targets import write_targets
from pytest_arena.selector.building.values import measure
from pytest_arena.selector.fixtures import SHIPPED


def build(out: Path, source: Path = SHIPPED, *, seed: int = 0, target: int | None = None) -> Json:
    """Write a whole dataset, ready to be validated, and return its dataset report."""
    suite_dir = out / vocabulary.SUITE_FOLDER
    manifest = suite_dir / vocabulary.MANIFEST
    suite, report = scale(
        source, suite_dir, manifest=manifest, report_dir=out, target=target, seed=seed
    )
    splits = split(suite, vocabulary.DEFAULT_SPLIT_MODE, seed)
    write_json(out / vocabulary.SPLITS_FILE, splits)
    measure(suite, Splits.model_validate(splits), out)
    write_targets(out / vocabulary.ROWS, out / vocabulary.TELEMETRY, out)
    return report
