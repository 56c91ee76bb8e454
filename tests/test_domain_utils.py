import json
import subprocess
import sys

import pytest

from pytest_arena import domain_utils as utils

PREFERENCE = ("_filtered_100_train", "overall_accuracy", True, 10, 0.1)
TABLE = {
    "search_arena": PREFERENCE,
    "paper_review": PREFERENCE,
    "imo_grading": PREFERENCE,
    "imo_proof": ("", "points_percentage", False, 10, 10 / 60),
    "balrog_babyai": ("", "average_progress", False, 1, 0.1),
    "balrog_minihack": ("", "average_progress", False, 1, 0.2),
    "balrog_babaisai": ("", "average_progress", False, 1, 1 / 3),
    "balrog_nle": ("", "average_progress", False, 1, 0.2),
    "balrog_crafter": ("", "average_progress", False, 1, 0.1),
    "balrog_textworld": ("", "average_progress", False, 1, 0.1),
    "my_balrog_minihack": ("", "average_progress", False, 1, 0.2),
    "genesis_walk": ("", "average_fitness", False, 3, 0.5),
    "genesis_go2hop": ("", "average_fitness", False, 3, 0.5),
    "my_polyglot_variant": ("", "accuracy_score", False, 10, 10 / 60),
}
LOOK_UPS = (
    utils.get_domain_eval_subset,
    utils.get_domain_score_key,
    utils.can_domain_ensembled,
    utils.get_domain_stagedeval_samples,
    utils.get_domain_stagedeval_frac,
)
SPLIT_LOOK_UPS = (
    utils.get_domain_splits,
    utils.has_domain_val_subset,
    utils.get_domain_test_subset,
)


@pytest.mark.parametrize("name", TABLE)
def test_look_ups(name):
    assert tuple(look_up(name) for look_up in LOOK_UPS) == TABLE[name]
    splits = [look_up(name) for look_up in SPLIT_LOOK_UPS] + [utils.get_domain_splits(name, True)]
    if TABLE[name] is PREFERENCE:
        assert splits == [["train", "val"], True, "_filtered_100_test", ["train", "val", "test"]]
    else:
        assert splits == [["train"], False, "", ["train"]]


@pytest.mark.parametrize("look_up", LOOK_UPS + SPLIT_LOOK_UPS)
def test_an_unknown_domain(look_up):
    with pytest.raises(ValueError, match="Did you mean 'search_arena'"):
        look_up("serch_arena")


@pytest.mark.parametrize("name", ["balrog_chess", "selector_v1", "coding_continuation"])
def test_a_domain_with_no_fixed_staged_fraction(name):
    assert utils.get_domain_splits(name) == ["train"]
    with pytest.raises(ValueError, match="no fixed staged fraction"):
        utils.get_domain_stagedeval_frac(name)


def test_no_look_up_needs_an_extra():
    code = (
        "import sys\n"
        "from pytest_arena import domain_utils, domains\n"
        "for name in domains.registry.BENCHMARKS: domain_utils.get_domain_score_key(name)\n"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "pytest_arena.domains.balrog.minihack" in loaded
    assert not loaded & {"minigrid", "minihack", "nle", "genesis", "torch", "sklearn", "numpy"}


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))

    return write


NO_IDS = {f"total_{kind}_ids": [] for kind in ("resolved", "unresolved", "emptypatch")}


@pytest.mark.parametrize(
    ("name", "report", "score"),
    [
        ("search_arena", {"overall_accuracy": 0.0}, 0.0),
        ("search_arena", {"overall_accuracy": float("nan")}, None),
        ("search_arena", {"overall_accuracy": 0.0, "total": 0}, None),
        ("search_arena", [], None),
        ("search_arena", {"overall_accuracy": 1.0, "complete": False}, None),
        ("search_arena", {"overall_accuracy": 1.0, "complete": False, "stopped_early": True}, 1),
        ("balrog_babyai", {"average_progress": 40, "environments": {"babyai": {}}}, 0.4),
        ("balrog_babyai", {"average_progress": 0, "environments": {}}, None),
        ("genesis_go2hop", {"average_fitness": 0, "environments": {}}, None),
        ("polyglot", {"accuracy_score": 0} | NO_IDS, None),
        ("polyglot", {"accuracy_score": 0} | NO_IDS | {"total_emptypatch_ids": ["go__x"]}, 0),
    ],
)
def test_get_score(tmp_path, save, name, report, score):
    save(f"gen_3/{name}_eval_val/report.json", report)
    assert utils.get_score(name, str(tmp_path), 3, split="val") == score
    assert utils.get_score(name, tmp_path, 3) is None


@pytest.mark.parametrize(
    ("genid", "full", "scale"), [(1, True, 1), (1, False, 0.1), ("initial", True, 0.1)]
)
def test_get_saved_score(tmp_path, save, genid, full, scale):
    save(f"gen_{genid}/search_arena_eval/report.json", {"overall_accuracy": 0.6})
    save(f"gen_{genid}/metadata.json", {"run_full_eval": full})
    assert utils.get_saved_score("search_arena", tmp_path, genid, type="ensemble") is None
    save(f"gen_{genid}/report_ensemble_search_arena_train.json", {"overall_accuracy": 0.7})
    kinds = ("agent", "ensemble", "max")
    scores = [utils.get_saved_score("search_arena", tmp_path, genid, type=kind) for kind in kinds]
    assert scores == pytest.approx([0.6 * scale, 0.7 * scale, 0.7 * scale])
    with pytest.raises(ValueError, match="Unknown type"):
        utils.get_saved_score("search_arena", tmp_path, genid, type="best")
