import pytest

from pytest_arena.selector.building.lab import Lab
from pytest_arena.selector.building.pipeline import build
from pytest_arena.selector.policy import render
from pytest_arena.selector.rules import best_profile
from pytest_arena.selector.vocabulary import INTERVENTIONS
from tests.selector.datasets import Copy, fixture, folder_of


def effects(each):
    return {candidate.id: found.effect for candidate, found in Lab(each).ablations().items()}


def dataset_of(folder, each, target=1):
    build(folder / "out", folder_of(folder / "sources", each), target=target)
    return Copy(folder / "out", folder / "copy")


def test_each_intervention_selects_renders_and_scores():
    long_fact = {"type": "fact", "text": "word " * 250}
    lab = Lab(fixture(long_fact, token_budget=500))
    runs = lab.interventions()
    assert runs.keys() == set(INTERVENTIONS)
    assert all(run.score == lab.meter.score(render(run.selected)) for run in runs.values())
    kept = {
        "compact": 7,
        "none": 0,
        "minimal": 6,
        "constraints_open_failures": 4,
        "no_decisions": 6,
    }
    assert {name: round(runs[name].score.quality * 7) for name in kept} == kept
    assert runs["max_300_tokens"].score.tokens <= 300 < runs["compact"].score.tokens


def test_labels_are_measured():
    log = {"id": "log", "type": "tool_output", "text": "noise " * 30}
    labels = {name: effect.label for name, effect in effects(fixture(log)).items()}
    assert labels == dict.fromkeys(["goal", "rule", "new", "open"], "helpful") | {
        "old": "harmful",
        "crash": "harmful",
        "bait": "harmful",
        "bait:label": "too_expensive",
        "log": "too_expensive",
        "fix": "neutral",
        "chat": "neutral",
    }


def test_a_label_follows_the_expectations_not_the_group():
    found = effects(fixture(expected_inclusions=["look around"]))
    assert (found["chat"].label, found["chat"].quality) == ("helpful", 1)
    assert found["new"].quality == found["rule"].quality == 0


def test_two_redundant_candidates_share_their_worth():
    found = effects(fixture({"id": "echo", "type": "fact", "text": "We stream the rows."}))
    assert found["new"].quality == found["echo"].quality == pytest.approx(1 / 14)
    assert found["new"].label == found["echo"].label == "helpful"


def test_what_crowds_out_useful_state_is_too_expensive():
    chat = effects(fixture(token_budget=41))["chat"]
    assert (chat.label, chat.quality) == ("too_expensive", pytest.approx(-1 / 7))


def test_canaries_in_the_expectations_do_not_change_the_features(tmp_path):
    keys = ("expected_inclusions", "expected_exclusions", "forbidden_phrases")
    canaries = {key: [f"canary {number}"] for number, key in enumerate(keys)}
    plain = dataset_of(tmp_path / "plain", fixture(), target=4)
    marked = dataset_of(tmp_path / "marked", fixture(**canaries), target=4)
    assert [row["features"] for row in plain.rows] == [row["features"] for row in marked.rows]
    assert [row["label"] for row in plain.rows] != [row["label"] for row in marked.rows]
    assert "canary" not in str([marked.rows, marked.targets, marked.pairs])


def test_with_nothing_expected_the_worth_of_state_is_unknown(tmp_path):
    data = dataset_of(tmp_path, fixture(expected_inclusions=[]))
    assert {row["label"] for row in data.rows} == {"unknown", "harmful"}
    assert {group["label"] for group in data.group_value["groups"].values()} == {"unknown"}
    assert data.findings("files_consistent") == []


def test_targets_join_rules_and_measurements(tmp_path):
    data = dataset_of(tmp_path, fixture())
    targets = {target["row_id"].split("/")[1]: target for target in data.targets}
    seen = {
        name: (target["hard_invariant_reason"], target["visibility_target"])
        for name, target in targets.items()
    }
    assert seen["rule"] == ("active_hard_constraint", "model_visible")
    assert seen["crash"] == ("resolved_failure", "receipt_only")
    assert seen["bait"] == ("quarantined_content", "safety_label_only")
    assert seen["old"] == (None, "excluded")
    assert seen["new"] == (None, "model_visible")
    assert seen["chat"] == (None, "receipt_only")
    assert targets["bait"]["marginal_safety_delta"] == -1
    assert targets["new"]["marginal_quality_delta"] == pytest.approx(1 / 7, abs=1e-6)
    assert {target["marginal_utility_level"] for target in data.targets} == {"candidate"}
    assert data.group_value["groups"]["risks"]["label"] == "unknown"
    reasons = {"other_is_forbidden", "preferred_is_required", "higher_measured_utility"}
    assert {pair["reason"] for pair in data.pairs} == reasons


@pytest.mark.parametrize(
    ("utilities", "tokens", "best"),
    [
        ((0, 1, 2), (0, 5, 9), "compact"),
        ((0, 1, 1), (0, 9, 5), "compact"),
        ((0, 1, 1), (0, 5, 5), "minimal"),
    ],
)
def test_ties_between_profiles_go_to_fewer_tokens_then_to_the_order(utilities, tokens, best):
    names = ("none", "minimal", "compact")
    assert best_profile(*(dict(zip(names, n, strict=True)) for n in (utilities, tokens))) == best
