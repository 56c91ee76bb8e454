import json
import random
from copy import deepcopy
from pathlib import Path

import pytest

from pytest_arena.selector.building.splits import load_splits
from pytest_arena.selector.fixtures import load_fixtures
from pytest_arena.selector.validation.checks import validate
from pytest_arena.selector.validation.dataset import Dataset, Files
from pytest_arena.selector.vocabulary import GROUPS
from tests.selector.datasets import Copy

STORED = Path(__file__).parents[1] / "format_1"


def test_a_dataset_of_format_1_still_opens():
    assert validate(Dataset(Files.within(STORED))).verdict == "train_with_caution"
    assert load_splits(STORED / "splits.json", load_fixtures(STORED / "suite")).seed == 0


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16", "\r")]
)
def test_the_form_of_the_files_does_not_matter(tmp_path, encoding, newline):
    data = Copy(STORED, tmp_path)
    for name in ("rows", "targets", "pairs", "telemetry"):
        rows = [dict(reversed(row.items())) | {"extra": "é\u2028"} for row in getattr(data, name)]
        text = "\n  \n".join(json.dumps(row, ensure_ascii=False) for row in rows)
        data.path(name).write_text(text, encoding=encoding, newline=newline)
    data.path("group_value").write_text(json.dumps(data.group_value), encoding=encoding)
    original, saved = (validate(Dataset(Files.within(folder))) for folder in (STORED, tmp_path))
    assert [c.count for c in saved.checks] == [c.count for c in original.checks]
    assert saved.dataset == original.dataset


def test_blank_lines_count_in_a_findings_place(tmp_path):
    data = Copy(STORED, tmp_path)
    data.path("rows").write_text("\n\n{oops\n" + data.path("rows").read_text())
    assert [finding.line for finding in data.findings("schema_valid")] == [3]


@pytest.mark.parametrize(
    "layout",
    [dict.fromkeys(GROUPS, "neutral"), {"by_fixture": {"a": {group: {} for group in GROUPS}}}],
)
def test_group_values_in_other_layouts(foreign, layout):
    foreign.group_value = layout
    assert foreign.findings("files_consistent") == foreign.findings("schema_valid") == []


def test_empty_files_are_not_ready(tmp_path):
    for path in Files.within(tmp_path):
        path.touch()
    assert validate(Dataset(Files.within(tmp_path))).verdict == "not_ready"


def test_a_report_shows_a_datasets_text_as_text(tmp_path):
    data = Copy(STORED, tmp_path)
    data.rows[0]["split"] = "<img>|\x1b[2J\ud800"
    validate(Dataset(data.save())).write(tmp_path)
    text = (tmp_path / "validation_report.md").read_text()
    assert r"\<img\>\|" in text
    assert "\x1b" not in text


ODD = [None, True, -1, 10**400, 1e308, float("nan"), "", "\ud800", [], [[]], [{}], {}, {"a": []}]


@pytest.mark.parametrize("seed", range(15))
def test_no_value_in_any_place_raises(tmp_path, seed):
    draw = random.Random(seed)

    def spoil(node):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            if draw.random() < 0.1:
                node[key] = deepcopy(draw.choice(ODD))
            elif isinstance(node[key], dict | list):
                spoil(node[key])

    data = Copy(STORED, tmp_path / "data", with_suite=seed % 2)
    for name in Files._fields:
        spoil(getattr(data, name))
    for name in ("metadata.json", "splits.json", "suite/manifest.json") * (seed % 2):
        spoil(content := json.loads((data.folder / name).read_text()))
        (data.folder / name).write_text(json.dumps(content))
    for row in data.rows:
        if isinstance(row, dict) and isinstance(row.get("features"), dict):
            row["features"]["own"] = draw.choice(ODD)
    report = validate(Dataset(data.save()))
    report.write(tmp_path)
    assert report.verdict == "not_ready"
