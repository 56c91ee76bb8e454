import pytest

from pytest_arena.selector.validation.checks import CHECKS, validate
from pytest_arena.selector.validation.dataset import Dataset, Files
from tests.selector import damage
from tests.selector.damage import BLOCKERS, WARNINGS, cases, place
from tests.selector.datasets import Copy, write_foreign


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return write_foreign(tmp_path_factory.mktemp("large"), families=50, targets=False)


def places(findings):
    return [(finding.file.name, finding.line) for finding in findings]


def blockers(files):
    checks = validate(Dataset(files)).checks
    return [c.id for c in checks if c.severity == "blocker" and not c.passed]


def test_every_check_is_tried_in_several_ways():
    # test_corruptions.py has the checks that need a suite or a receipt.
    ours = [c for c in CHECKS if c.needs not in ("--suite", "--splits")]
    tried = {*((name, "blocker") for name in BLOCKERS), *((name, "warning") for name in WARNINGS)}
    assert tried == {(c.id, c.severity) for c in ours if c.id != "required_state_fits"}
    assert all(len(ways) >= 2 for ways in (BLOCKERS | WARNINGS).values())


def test_sound_datasets_raise_no_blocker(built, foreign):
    assert blockers(Files.within(built)) == blockers(foreign.save()) == []


def test_a_large_sound_dataset_is_ready(large):
    data = Dataset(Files(*Files.within(large)[:3]), min_families=30)
    assert validate(data).verdict == "ready_for_training"


@pytest.mark.parametrize(("check", "way"), cases(BLOCKERS))
def test_a_blocker_names_the_damaged_line(dataset, check, way):
    expected = place(BLOCKERS[check][way](dataset))
    assert expected in places(dataset.findings(check))


@pytest.mark.parametrize(("check", "way"), cases(WARNINGS))
def test_a_warning_names_the_damaged_line(large, tmp_path, check, way):
    data = Copy(large, tmp_path)
    expected = place(WARNINGS[check][way](data))
    assert expected in places(data.findings(check, min_families=30))


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("families_within_one_split", damage.copy_a_fixture()),
        ("hard_invariants_possible", damage.edit("targets", 0, forbidden_by_rule=True)),
        (
            "quarantine_not_model_visible",
            damage.both(damage.edit("targets"), damage.feature(status="quarantined")),
        ),
        (
            "resolved_not_active",
            damage.both(
                damage.edit("targets", 2),
                damage.feature({"group": "open_failures"}, status="resolved"),
            ),
        ),
        ("resolved_not_active", damage.edit("targets", damage.RESOLVED, required_by_rule=True)),
        ("files_consistent", damage.lose_a_fixtures_telemetry),
        ("pairs_consistent", damage.prefer(0, 1, 2, 0)),
    ],
)
def test_another_programs_files_are_held_to_the_rules(foreign, check, spoil):
    expected = place(spoil(foreign))
    assert expected in places(foreign.findings(check))


def test_a_number_that_another_program_repeats_must_agree(foreign):
    for row, target in zip(foreign.rows, foreign.targets, strict=True):
        target["marginal_utility"] = row["utility"]
    foreign.targets[5]["marginal_utility"] = 7
    assert places(foreign.findings("files_consistent")) == [("targets_v2.jsonl", 6)]


def test_innocent_features_are_no_leak(dataset):
    names = ["dispatch_count", "has_resolution", "unexpected_exit", "has_safety_label", "length"]
    dataset.rows[0]["features"].update(dict.fromkeys(names, "patch"))
    assert dataset.findings("no_leakage") == []


def test_a_few_values_that_another_program_lacks_block_nothing(foreign):
    foreign.rows[3].update(utility=None, label="unknown")
    foreign.targets[3].update(marginal_utility=None, visibility_target="unknown")
    assert blockers(foreign.save()) == []


def test_another_programs_pairs_that_stop_early_are_doubted(foreign):
    assert "cut short" not in str(foreign.findings("min_rows"))
    del foreign.pairs[2:]
    assert "the last 4 fixtures have no pair" in str(foreign.findings("min_rows"))


def test_a_report_in_the_other_form_does_not_keep_an_old_verdict(dataset, tmp_path):
    validate(Dataset(dataset.save())).write(tmp_path)
    dataset.rows[0]["features"]["gold_patch"] = "x"
    validate(Dataset(dataset.save())).write(tmp_path, ["json"])
    assert "not_ready" in (tmp_path / "validation_report.md").read_text()
