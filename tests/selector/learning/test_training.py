import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_arena import ArenaError, compare, evaluate, selector
from pytest_arena.core.files import write_json
from pytest_arena.selector.building.pipeline import build
from pytest_arena.selector.fixtures import load_fixtures
from pytest_arena.selector.importing.conversation import trace_of
from pytest_arena.selector.importing.cuts import fixtures_of
from pytest_arena.selector.inputs import inputs_of
from pytest_arena.selector.learning import training
from tests.selector.datasets import fixture, folder_of, read_lines
from tests.selector.traces import openai, steps

SAMPLE = Path(__file__).parents[2] / "formats/trained/selector.json"


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """A dataset of ten tasks, each of which needs an order's id from before a long output."""
    folder, draw, traces = tmp_path_factory.mktemp("traced"), random.Random(0), []
    for number in range(10):
        find, _, refund = steps(number)
        noise = " ".join("".join(draw.choices("abcdefgh", k=6)) for _ in range(150 + 23 * number))
        messages = openai([find, ("read", {}, noise), refund])
        traces.append(trace_of({"task_id": number, "messages": messages}, "trace"))
    build(folder / "out", folder_of(folder / "sources", *fixtures_of(traces, 1)))
    return folder / "out"


@pytest.fixture
def copy(traced, project):
    return Path(shutil.copytree(traced, "dataset"))


def scored(dataset, **settings):
    return evaluate(domain="coding_continuation", dataset=str(dataset), split="test", **settings)


def test_it_learns_what_newest_first_misses(arena, copy):
    assert arena("selector", "train", "--dataset", copy, "--out", "s.json").exit_code == 0
    runs = [scored(copy, selector="s.json", bare=bare) for bare in (False, True)]
    assert [(run.score, run.report["total"]) for run in runs] == [(1, 2), (1, 2)]
    assert runs[0].report["baselines"]["most_recent_first"]["average_quality"] == 0
    assert [word for word in ("ORD", "lamp") if word in Path("s.json").read_text()] == []


def test_the_test_split_is_never_read(copy):
    before = training.train(copy)
    rows = read_lines(copy / "training_rows.jsonl")
    for row in rows:
        if row["split"] == "test":
            row["label"] = "helpful"
            (copy / "suite" / f"{row['fixture_id']}.json").unlink(missing_ok=True)
    (copy / "training_rows.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    assert training.train(copy) == before


def test_a_dataset_that_is_no_longer_ready_is_refused(arena, copy):
    rows = copy / "training_rows.jsonl"
    rows.write_text(rows.read_text().replace('"features": {', '"features": {"answer": 1, ', 1))
    ran = arena("selector", "train", "--dataset", copy, "--out", "s.json")
    assert (ran.exit_code, Path("s.json").exists()) == (1, False)
    assert "not_ready" in ran.stderr


@pytest.mark.parametrize(
    ("dataset", "out", "message"),
    [
        ("nowhere", "s.json", "is not a folder"),
        ("dataset/suite", "s.json", "lacks suite"),
        ("dataset", "dataset/splits.json", "would damage"),
        ("dataset", "dataset/suite/s.json", "would damage"),
    ],
)
def test_wrong_places(arena, copy, dataset, out, message):
    ran = arena("selector", "train", "--dataset", dataset, "--out", out)
    assert (ran.exit_code, message in ran.stderr) == (2, True)


def test_too_few_families_and_a_missing_extra(arena, project, monkeypatch):
    build(Path("small"), folder_of(Path("sources"), fixture()))
    words = ("selector", "train", "--dataset", "small", "--out", "s.json")
    assert "has no validation split" in arena(*words).stderr
    monkeypatch.setitem(sys.modules, "sklearn", None)
    assert "pytest-arena[train]" in arena(*words).stderr


def test_a_stored_selector_chooses_as_it_did_and_needs_no_scikit_learn(traced, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("sklearn")] + ["sklearn"]:
        monkeypatch.setitem(sys.modules, name, None)
    suite = load_fixtures(traced / "suite")
    context = selector.load(SAMPLE)(inputs_of(suite[0]) | {"token_budget": 28})
    assert context.splitlines()[1:] == [
        '- ""item": "lamp", "order_id": "ORD-770", "colour": "green""'
    ]
    views = [inputs_of(each, bare=bare) for each in suite for bare in (False, True)]
    computed = {name for i in views for row in selector.features(i, text=True) for name in row}
    assert json.loads(SAMPLE.read_text())["weights"].keys() <= computed


def test_a_changed_selector_stops_a_resume_and_a_moved_one_does_not(copy):
    shutil.copy(SAMPLE, "s.json")
    run = scored(copy, selector=str(SAMPLE))
    assert scored(copy, selector="s.json", resume_from=run.folder).score == run.score
    write_json(Path("s.json"), json.loads(SAMPLE.read_text()) | {"intercept": 1.0})
    with pytest.raises(ArenaError, match="selector data"):
        scored(copy, selector="s.json", resume_from=run.folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": None}, "is not a trained selector"),
        ({"format_version": 2}, "Upgrade pytest-arena"),
        ({"weights": {"a": "1"}}, "weights.a is '1'"),
        ({"intercept": float("nan")}, "no finite number"),
    ],
)
def test_a_bad_selector_file(project, change, message):
    project.write("s.json", json.dumps(json.loads(SAMPLE.read_text()) | change))
    with pytest.raises(ArenaError, match=message):
        selector.load("s.json")


def test_one_of_a_selector_and_an_agent_answers(project, copy):
    shutil.copy(SAMPLE, "s.json")
    suite = project.write("s.arena.yaml", "domain: coding_continuation\nselector: s.json")
    run = evaluate(suite, dataset="dataset", num_samples=1, agent=selector.most_recent_first)
    assert (run.report["agent"]["kind"], run.score) == ("user", 0)
    with pytest.raises(ArenaError, match="both agent and selector"):
        scored(copy, selector="s.json", agent=selector.structured)


def test_the_public_features_are_those_of_the_rows(built):
    rows = [row for row in read_lines(built / "training_rows.jsonl") if row["split"] == "train"]
    examples = selector.examples(built, "train")
    found = [
        pair for i, labels in examples for pair in zip(selector.features(i), labels, strict=True)
    ]
    assert found == [(row["features"], row["label"]) for row in rows]
    for inputs, labels in selector.examples(built, "train", bare=True):
        assert len(selector.features(inputs, text=True)) == len(labels) == len(inputs["events"])


def test_a_context_follows_the_scores_within_the_rules():
    inputs = inputs_of(fixture(token_budget=41))
    texts = selector.texts(inputs)
    for wish, is_granted in [("Stream", True), ("look", True), ("email", False), ("Build", False)]:
        context = selector.context(inputs, [wish in text for text in texts])
        assert (wish in context, "public API" in context) == (is_granted, True)
        assert len(context) <= 4 * 41
    with pytest.raises(ArenaError, match="1 scores for 10 candidates"):
        selector.context(inputs, [1])
    with pytest.raises(ArenaError, match="NaN"):
        selector.context(inputs, [float("nan")] * 10)


@pytest.mark.slow
def test_the_same_bytes_in_another_process(arena, copy, monkeypatch):
    words = ["selector", "train", "--dataset", "dataset", "--out"]
    arena(*words, "here.json")
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    subprocess.run([sys.executable, "-m", "pytest_arena", *words, "there.json"], check=True)
    assert Path("here.json").read_bytes() == Path("there.json").read_bytes()


@pytest.mark.manual
def test_it_beats_both_baselines_on_the_airlines_held_out_tasks(arena, project, reference_data):
    arena("selector", "import", reference_data / "tau_airline", "--out", "sources")
    build(Path("dataset"), Path("sources"))
    write_json(Path("s.json"), training.train(Path("dataset")).model_dump())
    trained = scored("dataset", selector="s.json")
    for baseline in (selector.most_recent_first, selector.structured):
        assert compare(scored("dataset", agent=baseline), trained)["verdict"] == "better"
