"""A whole built dataset, corrupted in many seeded ways. Some corrupters cover their tracks."""

import json
import random
import shutil

import pytest

from pytest_arena.core.files import sha256
from pytest_arena.selector.building.pipeline import build
from pytest_arena.selector.building.targets import write_targets
from pytest_arena.selector.fixtures import fingerprint, fixture_files, load_fixtures
from pytest_arena.selector.validation.checks import CHECKS, validate
from pytest_arena.selector.validation.dataset import Dataset
from pytest_arena.selector.vocabulary import LABELS
from tests.selector.datasets import Copy, fixture, folder_of


@pytest.fixture(scope="module")
def clean(tmp_path_factory, shipped):
    folder = tmp_path_factory.mktemp("clean")
    build(folder / "out", folder_of(folder / "sources", *shipped[::3]), target=10)
    return folder / "out"


@pytest.fixture
def data(clean, tmp_path):
    return Copy(clean, tmp_path / "data", with_suite=True)


def failed(data):
    """Each blocker or warning that fails, with its first message."""
    checks = validate(Dataset(data.save())).checks
    return {c.id: c.examples[0].message for c in checks if not c.passed}


def blockers(data):
    return failed(data).keys() & {check.id for check in CHECKS if check.severity == "blocker"}


def add_feature(value, split=None):
    """`value` gets a row, with its candidate's `text` and its fixture's `expected`, and a draw."""

    def corrupt(data, draw):
        runs = {run["fixture_id"]: run for run in data.telemetry if "receipt" in run}
        for row in data.rows:
            run = runs[row["fixture_id"]]
            texts = {c["candidate_id"]: c["text"] or "" for c in run["receipt"]["candidates"]}
            known = row | {
                "text": texts[row["candidate_id"]].lower(),
                "expected": [p.lower() for p in run["ground_truth"]["expected_inclusions"]],
                "helps": row["label"] == "helpful",
            }
            row["features"]["x"] = value(known, draw) if split in (None, row["split"]) else 0

    return corrupt


def edit_json(name, change):
    def corrupt(data, draw):
        path = draw.choice(sorted(data.folder.glob(name)))
        content = json.loads(path.read_text())
        change(content, draw)
        path.write_text(json.dumps(content))

    return corrupt


def edit_line(file, change, wanted=lambda line: True):
    return lambda data, draw: change(draw.choice([*filter(wanted, getattr(data, file))]), draw)


def set_feature(name, value):
    def change(row, draw):
        row["features"][name] = value(row["features"][name])

    return edit_line("rows", change)


def then(*steps):
    return lambda data, draw: [step(data, draw) for step in steps]


def new_digests(data, draw):
    suite = data.folder / "suite"
    entries = [{"file": path.name, "sha256": sha256(path)} for path in fixture_files(suite)]
    digest = fingerprint(load_fixtures(suite))
    edit_json("suite/manifest.json", lambda m, _: m.update(fixtures=entries))(data, draw)
    edit_json("metadata.json", lambda m, _: m.update(suite_digest=digest))(data, draw)


def new_targets(data, draw):
    files = data.save()
    write_targets(files.rows, files.telemetry, data.folder)


def delete(name):
    return lambda data, draw: draw.choice(sorted(data.folder.glob(name))).unlink()


def drop(file, keys=slice(-1, None)):
    return lambda data, draw: getattr(data, file).__delitem__(keys)


def move_a_family(data, draw):
    name = draw.choice([row["fixture_id"] for row in data.rows if row["split"] == "test"])
    for line in data.rows + data.telemetry:
        line["split"] = "train" if line["fixture_id"] == name else line["split"]
    return name


def move_a_family_everywhere(data, draw):
    name = move_a_family(data, draw)
    edit_json("splits.json", lambda s, _: s["assignments"].update({name: "train"}))(data, draw)


def inflate_a_utility(data, draw):
    row = draw.choice([row for row in data.rows if row["label"] == "helpful"])
    row["utility"] += 0.05
    for run in data.telemetry:
        if (run["fixture_id"], run.get("candidate_id")) == (row["fixture_id"], row["candidate_id"]):
            run["utility_delta"] = row["utility"]


def hide_the_label_in_recency(data, draw):
    for row in data.rows:
        row["features"]["recency"] -= 1e-6 * (row["label"] == "helpful")


def lose_recency_where_helpful(data, draw):
    for row in data.rows:
        if row["label"] == "helpful":
            del row["features"]["recency"]


def drop_a_fixture(data, draw):
    name = draw.choice(data.rows)["fixture_id"]
    for file in ("rows", "telemetry", "targets", "pairs"):
        setattr(data, file, [line for line in getattr(data, file) if line["fixture_id"] != name])


def is_superseded(target):
    return target["visibility_target_reason"] == "superseded"


def shared_words(row, draw):
    return sum(word in row["text"].split() for word in " ".join(row["expected"]).split())


FIXTURE = "suite/*__base.json"
FEWER_EXPECTED = edit_json(FIXTURE, lambda f, _: f["expected_inclusions"].pop())
OTHER_TEXT = edit_json(FIXTURE, lambda f, d: d.choice(f["events"]).update(text="Something else."))
OTHER_BUDGET = edit_json(FIXTURE, lambda f, _: f.update(token_budget=f["token_budget"] + 1))
OTHER_REQUEST = edit_json(FIXTURE, lambda f, _: f.update(request="Carry on."))
OTHER_TOKENS = set_feature("tokens", lambda tokens: tokens + 1)
PATCH = "diff --git a/x.py b/x.py"

#: By the check that must fail. These must be caught without the suite too.
WITHOUT_SUITE = {
    "no_leakage": {
        "the label": add_feature(lambda r, d: r["label"]),
        "its number": add_feature(lambda r, d: LABELS.index(r["label"])),
        "its letter": add_feature(lambda r, d: r["label"][2]),
        "a flag": add_feature(lambda r, d: r["helps"]),
        "inverted": add_feature(lambda r, d: 7 - 3 * r["helps"]),
        "with noise": add_feature(lambda r, d: r["helps"] + d.gauss(0, 0.3)),
        "with flips": add_feature(lambda r, d: r["helps"] ^ (d.random() < 0.08)),
        "in train only": add_feature(lambda r, d: r["helps"], "train"),
        "in test only": add_feature(lambda r, d: r["helps"], "test"),
        "by being there": add_feature(lambda r, d: d.random() if r["helps"] else None),
        "in a vector": add_feature(lambda r, d: [d.random(), r["helps"] + d.random() / 2]),
        "as a list's length": add_feature(lambda r, d: [0] * (1 + r["helps"])),
        "the utility": add_feature(lambda r, d: r["utility"]),
        "the utility as text": add_feature(lambda r, d: str(r["utility"] + d.gauss(0, 0.001))),
        "the utility with noise": add_feature(lambda r, d: r["utility"] + d.gauss(0, 0.05)),
        "the utility in validation": add_feature(lambda r, d: r["utility"] * 9, "validation"),
        "a few utilities": add_feature(
            lambda r, d: r["utility"] if d.random() < 0.05 else d.random()
        ),
        "in a third of the rows": add_feature(
            lambda r, d: 2 + r["helps"] if d.random() < 0.4 else 0
        ),
        "a phrase's words": add_feature(lambda r, d: r["expected"][0].split()),
        "a phrase in hexadecimal": add_feature(lambda r, d: r["expected"][0].encode().hex()),
        "a patch with no header": add_feature(lambda r, d: "-    x = 1\n+    x = 2"),
        "expected hits": add_feature(lambda r, d: sum(p in r["text"] for p in r["expected"])),
        "expected words": add_feature(shared_words),
        "expected count": add_feature(lambda r, d: len(r["expected"])),
        "an expected phrase": add_feature(lambda r, d: r["expected"][0]),
        "ground truth in a row": edit_line("rows", lambda r, _: r.update(m={"ground_truth": 1})),
        "a patch in a row": edit_line("rows", lambda r, _: r.update(notes=[PATCH])),
        "a patch as a category": edit_line("rows", lambda r, _: r.update(category=PATCH)),
        "a patch in a pair": edit_line("pairs", lambda r, _: r.update(why=PATCH)),
    },
    "superseded_not_model_visible": {
        "visible": edit_line(
            "targets", lambda t, _: t.update(visibility_target="model_visible"), is_superseded
        ),
    },
    "values_possible": {"recency": set_feature("recency", lambda _: 17)},
    "files_consistent": {
        "tokens": then(OTHER_TOKENS, new_targets),
        "the label in low digits": hide_the_label_in_recency,
        "a hash": edit_line("rows", lambda r, _: r.update(content_hash="0" * 16)),
        "a reason": edit_line("targets", lambda t, _: t.update(visibility_target_reason="why not")),
        "a lost fixture": drop_a_fixture,
    },
    "pairs_consistent": {
        "cut short": drop("pairs", slice(200, None)),
        "emptied": drop("pairs", slice(None)),
        "a reason": edit_line("pairs", lambda p, _: p.update(reason="a hunch")),
    },
    "splits_match_suite": {"rows older than the splits": move_a_family},
}
WITH_SUITE = {
    "digests_match": {
        "rows older than a fixture": FEWER_EXPECTED,
        "a note in a fixture": edit_json(FIXTURE, lambda f, _: f["metadata"].update(a="b")),
        "a lost fixture": delete(FIXTURE),
        "a broken fixture": edit_json(FIXTURE, lambda f, _: f.clear()),
        "the manifest": edit_json("suite/manifest.json", lambda m, _: m["fixtures"].pop()),
        "the suite's digest": edit_json("metadata.json", lambda m, _: m.update(suite_digest="0")),
    },
    "splits_match_suite": {
        "moved in every file": move_a_family_everywhere,
        "the seed": edit_json("splits.json", lambda s, _: s.update(seed=1)),
    },
    "rows_match_suite": {
        "expectations, new digests": then(FEWER_EXPECTED, new_digests),
        "a text, new digests": then(OTHER_TEXT, new_digests),
        "the budget, new digests": then(OTHER_BUDGET, new_digests),
        "the request, no digests": then(
            OTHER_REQUEST, delete("metadata.json"), delete("suite/manifest.json")
        ),
        "a lost fixture, new digests": then(delete(FIXTURE), new_digests),
        "a utility in every file": then(inflate_a_utility, new_targets),
        "overlap": set_feature("request_overlap", lambda share: (share + 0.01) % 1),
        "a feature lost where helpful": lose_recency_where_helpful,
        "no producer": then(OTHER_TOKENS, lambda data, _: data.group_value.pop("producer")),
        "a lost run": drop("telemetry"),
        "a group's value": lambda data, _: data.group_value["groups"]["risks"].pop("label"),
    },
}


def ways(table):
    return [pytest.param(c, f, id=f"{c}-{way}") for c in table for way, f in table[c].items()]


@pytest.mark.parametrize(("check", "corrupt"), ways(WITH_SUITE))
def test_a_corruption_is_blocked(data, check, corrupt):
    corrupt(data, random.Random(0))
    assert data.findings(check)


@pytest.mark.slow
@pytest.mark.parametrize(("check", "corrupt"), ways(WITHOUT_SUITE))
def test_a_corruption_is_blocked_without_the_suite(data, check, corrupt):
    shutil.rmtree(data.folder / "suite")
    corrupt(data, random.Random(0))
    assert data.findings(check)


def test_clean_data_with_sound_features_of_the_users_own_is_not_blocked(data):
    def sound(row, draw):
        ours = row["features"]
        return [
            draw.random(),
            len(row["text"]),
            row["category"],
            ours["status"],
            ours["tokens"] ** 2,
        ]

    add_feature(sound)(data, random.Random(0))
    for row in data.rows:
        del row["features"]["recurrences"]
    for path in (data.folder / "suite").iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert not blockers(data)
    shutil.rmtree(data.folder / "suite")
    assert not blockers(data)


def retold(source, change, **metadata):
    events = [event.model_copy(update={"text": change(event.text)}) for event in source.events]
    return source.model_copy(update={"fixture_id": "again", "events": events, "metadata": metadata})


def built(tmp_path, *sources):
    build(tmp_path / "out", folder_of(tmp_path / "sources", *sources), target=len(sources))
    return Copy(tmp_path / "out", tmp_path / "data", with_suite=True)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: f"Update: {text}",
        lambda text: " ".join(reversed(text.split())),
        lambda text: " ".join(w + "x" * (n % 5 == 4) for n, w in enumerate(text.split())),
    ],
)
def test_one_story_in_two_splits_is_blocked(tmp_path, shipped, change):
    data = built(tmp_path, shipped[0], retold(shipped[0], change))
    assert "of its words" in str(data.findings("families_within_one_split"))
    shutil.rmtree(data.folder / "suite")
    assert data.findings("families_within_one_split")


@pytest.mark.parametrize(("second_trace", "blocked"), [("b.json", False), ("a.json", True)])
def test_cuts_of_different_traces_may_open_alike(tmp_path, second_trace, blocked):
    about = {"fixture_source": "trace", "step": "2"}
    first = fixture(metadata=about | {"trace": "a.json"})
    data = built(tmp_path, first, retold(first, str, trace=second_trace, **about))
    assert bool(data.findings("families_within_one_split")) == blocked


def test_a_preamble_that_all_stories_share_is_no_story(tmp_path, shipped):
    preamble = (
        shipped[0]
        .events[0]
        .model_copy(update={"id": "all", "text": " ".join(f"w{n}" for n in range(500))})
    )
    sources = [s.model_copy(update={"events": [preamble, *s.events]}) for s in shipped[:3]]
    assert not built(tmp_path, *sources).findings("families_within_one_split")


def test_the_labels_copy_is_blocked_in_a_single_fixture_too(tmp_path, shipped):
    data = built(tmp_path, shipped[0])
    add_feature(lambda row, draw: 7 - 3 * row["helps"])(data, None)
    assert "'x' alone predicts the label" in failed(data)["no_leakage"]


def test_required_state_over_the_budget_is_a_warning(tmp_path):
    data = built(tmp_path, fixture(token_budget=5))
    assert "over its budget of 5" in failed(data)["required_state_fits"]
    assert not blockers(data)
