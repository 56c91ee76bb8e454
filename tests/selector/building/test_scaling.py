import json
from collections import Counter

import pytest

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import sha256
from pytest_arena.selector.building.scaling import grow, scale
from pytest_arena.selector.building.splits import split
from pytest_arena.selector.building.variants import VARIANTS, make_variant
from pytest_arena.selector.candidates import replay
from pytest_arena.selector.policy import Policy, render
from pytest_arena.selector.vocabulary import SPLIT_MODES
from pytest_arena.selector.wording import count_tokens
from tests.selector.datasets import EVENTS, contents, fixture, folder_of


@pytest.fixture(scope="module")
def suite(shipped):
    return grow(shipped, 120, 0)


@pytest.fixture
def run(tmp_path):
    sources, out = folder_of(tmp_path / "sources", fixture()), tmp_path / "suite"
    places = {"manifest": out / "manifest.json", "report_dir": tmp_path}
    return lambda out=out, **options: scale(sources, out, **places | options)[1]


def test_120_fixtures_in_30_families(suite):
    assert Counter(each.variant_type for each in suite) == dict.fromkeys(VARIANTS, 30)
    assert set(Counter(each.family for each in suite).values()) == {4}
    keys = {
        "fixture_family_id",
        "variant_id",
        "variant_type",
        "source_fixture_id",
        "fixture_source",
    }
    assert all(each.metadata.keys() == keys for each in suite)


def test_each_variant_keeps_the_expectations_and_changes_its_one_thing(shipped, suite):
    bases = {each.fixture_id: each for each in shipped}
    changed = {
        "base": set(),
        "request_reworded": {"request"},
        "budget_pressure": {"token_budget"},
        "stale_log_noise": {"events"},
    }
    for each in suite:
        base = bases[each.family]
        differing = {key for key, value in each if value != getattr(base, key)}
        assert differing - {"fixture_id", "metadata"} == changed[each.variant_type]
        if each.variant_type == "budget_pressure":
            policy = Policy(each.request, each.events)
            used = count_tokens(render(policy.select(base.token_budget)))
            assert count_tokens(render(policy.required)) <= each.token_budget < used
        if each.variant_type == "stale_log_noise":
            before, after = ({c.id: c.status for c in replay(f.events)} for f in (base, each))
            assert before.items() < after.items()
            assert sum(after[name] != "active" for name in after.keys() - before.keys()) == 3


def test_a_request_is_reworded_without_the_authors_help():
    assert "Complete the export." in make_variant(fixture(), "request_reworded", 0).request


def test_a_small_target_takes_every_category_and_the_seed_picks_which(shipped):
    assert len({each.category for each in grow(shipped, 6, 0)}) == 6
    assert grow(shipped, 6, 0) != grow(shipped, 6, 1)


def test_a_budget_that_cannot_bind_gives_no_variant():
    kinds = [each.variant_type for each in grow([fixture(events=EVENTS[:2])], None, 0)]
    assert kinds == ["base", "request_reworded", "stale_log_noise"]


def test_a_target_out_of_reach_is_reported_not_padded(run, tmp_path):
    report = run(target=10)
    assert (report["fixtures"], report["shortfall"]) == (4, 6)
    assert "6 short of the target" in (tmp_path / "dataset_report.md").read_text()


def test_a_smaller_rerun_leaves_what_its_manifest_lists(run, tmp_path):
    run()
    run(target=1, seed=1)
    [entry] = json.loads((tmp_path / "suite/manifest.json").read_text())["fixtures"]
    assert {path.name for path in (tmp_path / "suite").iterdir()} == {
        entry["file"],
        "manifest.json",
    }
    assert entry["sha256"] == sha256(tmp_path / "suite" / entry["file"])


@pytest.mark.parametrize("name", ["export__base.json", "mine.json"])
def test_a_users_file_in_the_suite_is_never_lost(run, tmp_path, name):
    run()
    (tmp_path / "suite" / name).write_text(fixture(request="Edited.").to_text())
    before = contents(tmp_path)
    with pytest.raises(ArenaError, match=name):
        run(target=1)
    assert contents(tmp_path) == before


def test_places_that_would_spoil_the_fixtures_are_refused(run, tmp_path):
    with pytest.raises(ArenaError, match="holds the sources"):
        run(out=tmp_path / "sources")
    with pytest.raises(ArenaError, match="read as a fixture"):
        run(manifest=tmp_path / "suite/list.json")
    with pytest.raises(ArenaError, match="read as one"):
        run(report_dir=tmp_path / "suite")


def test_a_suite_is_not_scaled_twice(suite):
    with pytest.raises(ArenaError, match="already a request_reworded variant"):
        grow(suite, None, 0)


@pytest.mark.parametrize("mode", SPLIT_MODES)
def test_a_split_depends_on_the_seed_alone(suite, mode):
    result = split(suite, mode, 0)
    assert result == split(suite[::-1], mode, 0) != split(suite, mode, 1) | {"seed": 0}
    assert all(count["fixtures"] >= 20 for count in result["counts"].values())
    assert bool(result["families_in_several_splits"]) == mode.endswith("by_fixture")


@pytest.mark.parametrize("mode", SPLIT_MODES[:2])
def test_every_category_is_split_60_20_20(suite, mode):
    places = split(suite, mode)["assignments"]
    counts = Counter((each.category, places[each.fixture_id]) for each in suite)
    expected = {("train", 12), ("validation", 4), ("test", 4)}
    assert {(name, count) for (_, name), count in counts.items()} == expected


def test_a_category_is_left_out_whole(suite):
    places = split(suite, "leave_category_out", hold_out="security")["assignments"]
    assert all((places[f.fixture_id] == "test") == (f.category == "security") for f in suite)
    with pytest.raises(ArenaError, match="Did you mean 'security'"):
        split(suite, "leave_category_out", hold_out="securty")


def test_small_categories_still_fill_every_split():
    few = [fixture(fixture_id=name, category=name) for name in "abc"]
    assert set(split(few, SPLIT_MODES[0])["assignments"].values()) == {
        "train",
        "validation",
        "test",
    }
    assert split(few[:1], SPLIT_MODES[0])["assignments"] == {"a": "train"}
