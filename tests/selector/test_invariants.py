import re
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from pytest_arena.core.errors import ArenaError
from pytest_arena.selector.building import pipeline
from pytest_arena.selector.invariants import SelectorSettings, SelectorV1
from pytest_arena.selector.validation.checks import CHECKS
from tests.selector import damage
from tests.selector.datasets import Copy, fixture, folder_of, shipped_sources, write_foreign

# Counts the builds of all processes.
CONFTEST = """
from pytest_arena.selector.building import pipeline

def build(*args, real=pipeline.build, **options):
    with open("builds.log", "a") as log:
        log.write("built")
    return real(*args, **options)

pipeline.build = build
"""


@pytest.mark.slow
def test_the_shipped_suite_builds_once_and_passes(project, monkeypatch):
    monkeypatch.setattr(pipeline, "build", pipeline.build)  # to undo the conftest's
    project.shipped("selector_v1")
    project.write("conftest.py", CONFTEST)
    ran = project.run_here("--domain", "selector_v1", "-n", 2)
    report = ran.report
    assert ran.code == 0
    assert (project.path / "builds.log").read_text() == "built"
    assert ran.cases.keys() == {f"invariant[{check.id}]" for check in CHECKS}
    assert ran.cases["invariant[effective_size]"] == "skipped"
    assert "120 fixtures are about 30 independent cases" in ran.text
    assert report["verdict"] == "train_with_caution"
    assert report["question_ids_failed"] == ["effective_size"]
    assert set(damage.BLOCKERS) | {"min_families"} <= set(report["question_ids_passed"])
    assert report["question_ids_failed"] == [c["id"] for c in report["checks"] if not c["passed"]]
    assert (ran.folder / "dataset" / "targets_v2.jsonl").is_file()


@pytest.mark.slow
def test_every_item_fails_with_file_and_line_and_none_hides_another(project):
    pipeline.build(project.path / "sound", shipped_sources(project.path / "sources"), target=4)
    data = Copy(project.path / "sound", project.path / "damaged", with_suite=True)
    next(data.folder.glob("suite/*__base.json")).unlink()
    data.telemetry[0]["receipt"]["tokens_over_budget"] = 3
    damage.each_row(lambda row: row.update(label="unknown"), damage.reworded)(data)
    damage.copy_a_fixture(lambda row: row.update(label="unknown"))(data)
    damage.each_feature("bucket", lambda row: row["utility"])(data)
    damage.each_feature("group", lambda row: "risks", lambda row: "decision" in str(row))(data)
    damage.feature(answer="use a journal of hashes")(data)
    damage.edit("targets", damage.HARD, forbidden_by_rule=True)(data)
    for where in (damage.QUARANTINED, damage.RESOLVED, damage.SUPERSEDED):
        damage.edit("targets", where, model_visible_allowed=True)(data)
    damage.everywhere("targets", marginal_utility=None, visibility_target="unknown")(data)
    damage.edit("pairs", 0, other_row_id="nothing", margin="wide")(data)
    data.save()
    project.shipped("selector_v1")
    ran = project.run_here(
        "--domain", "selector_v1", "--arena-dataset=damaged", "-k", "not min_rows"
    )
    assert (ran.code, ran.report["verdict"]) == (1, "not_ready")
    cases = {case.get("name"): case for case in ElementTree.parse(ran.junit_file).iter("testcase")}
    assert len(cases) == len(CHECKS) - 1
    for check in (check for check in CHECKS if check.id != "min_rows"):
        said = cases[f"invariant[{check.id}]"].find(
            "failure" if check.severity == "blocker" else "skipped"
        )
        assert said is not None, check.id
        assert re.search(r"damaged/\w+\.jsonl?:\d+: ", said.get("message")), check.id


@pytest.mark.slow
def test_no_gate_excuses_a_blocker(project):
    pipeline.build(project.path / "sound", shipped_sources(project.path / "sources"), target=4)
    data = Copy(project.path / "sound", project.path / "damaged")
    damage.feature(answer="42")(data)
    data.save()
    project.shipped("selector_v1")
    assert project.run_here("--arena-dataset=sound", "--arena-min-score=0.1").code == 0
    blocked = project.run_here("--arena-dataset=damaged", "--arena-min-score=0.1")
    assert (blocked.code, blocked.report["gate"]["reason"]) == (
        1,
        "no score makes up for no_leakage",
    )


def test_the_summary_names_what_could_not_be_checked_without_the_suite(project):
    pipeline.build(project.path / "whole", folder_of(project.path / "sources", fixture()))
    Copy(project.path / "whole", project.path / "part")
    project.shipped("selector_v1")
    ran = project.run_here("--arena-dataset=part")
    assert ran.code == 0
    assert re.search("Not checked.*digests_match, splits_match_suite, rows_match_suite", ran.text)


def test_picking_one_invariant_keeps_the_verdict_of_all(tmp_path):
    data = Copy(write_foreign(tmp_path, families=1), tmp_path / "theirs")
    damage.feature(gold_patch="x")(data)
    data.save()
    domain = SelectorV1(SelectorSettings(dataset=str(data.folder)))
    sample = next(sample for sample in domain.samples() if sample.id == "pairs_consistent")
    record = domain.evaluate(sample, SimpleNamespace(folder=tmp_path / "samples" / sample.id))
    assert (record.outcome, domain.summarize([record])["verdict"]) == ("passed", "not_ready")


def fingerprint(**settings):
    return next(SelectorV1(SelectorSettings(**settings)).samples()).fingerprint()


def test_changed_data_changes_the_samples(tmp_path):
    data = Copy(write_foreign(tmp_path, families=1), tmp_path / "data")
    sources = folder_of(tmp_path / "sources", fixture())
    before = fingerprint(dataset=str(data.folder)), fingerprint(fixtures=sources)
    data.pairs.pop()
    data.save()
    folder_of(sources, fixture(token_budget=99))
    assert fingerprint(dataset=str(data.folder)) != before[0]
    assert fingerprint(fixtures=sources) != before[1]


def test_a_changed_suite_changes_the_samples(tmp_path):
    pipeline.build(tmp_path / "data", folder_of(tmp_path / "sources", fixture()), target=1)
    before = fingerprint(dataset=str(tmp_path / "data"))
    folder_of(tmp_path / "data" / "suite", fixture(fixture_id="export__base"))
    assert fingerprint(dataset=str(tmp_path / "data")) != before


def test_an_incomplete_folder_is_refused(tmp_path):
    with pytest.raises(ArenaError, match="is not a folder"):
        fingerprint(dataset=str(tmp_path / "typo"))
    with pytest.raises(ArenaError, match=r"lacks targets_v2\.jsonl"):
        fingerprint(dataset=str(write_foreign(tmp_path, families=1, targets=False)))


def test_a_build_that_fails_is_an_error_of_every_item_and_gives_no_verdict(tmp_path):
    domain = SelectorV1(SelectorSettings(fixtures=folder_of(tmp_path / "sources", fixture())))
    folder_of(tmp_path / "dataset" / "suite", fixture(fixture_id="mine"))
    for sample in list(domain.samples())[:2]:
        with pytest.raises(ArenaError, match=r"mine\.json"):
            domain.evaluate(sample, SimpleNamespace(folder=tmp_path / "samples" / sample.id))
    assert domain.summarize([])["verdict"] is None
