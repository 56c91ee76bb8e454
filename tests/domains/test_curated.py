"""What search_arena, paper_review and imo_grading have in common."""

import json
from collections import Counter

import pytest

from pytest_arena.core.records import Trial
from pytest_arena.domains import registry

INPUTS = {
    "search_arena": ["messages_a", "messages_b"],
    "paper_review": ["paper_text"],
    "imo_grading": ["problem", "solution", "grading_guidelines", "student_answer"],
}


def build(name, **settings):
    cls = registry.domain_class(name)
    return cls(cls.settings_class(domain=name, **settings))


@pytest.mark.parametrize("name", INPUTS)
def test_the_demo_is_balanced_and_its_baseline_is_far_from_perfect(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    domain = build(name)
    samples = domain.samples()
    assert domain.source().demo
    assert all(list(sample.inputs) == INPUTS[name] for sample in samples)
    assert len({domain.content(sample.row) for sample in samples}) == len(samples) >= 20
    for part in (samples, samples[:10]):
        tally = Counter(sample.label.lower() for sample in part)
        sizes = [tally[label] for label in domain.labels]
        assert max(sizes) - min(sizes) <= 1
    report = domain.summarize(
        [domain.evaluate(s, domain.baseline()).assign(s, Trial(s.id)) for s in samples]
    )
    assert report["random_guess_accuracy"] < report["overall_accuracy"] <= 0.7


def test_the_shipped_suites_pass_on_their_demos(project):
    project.shipped(*INPUTS, "imo_proof")
    ran = project.run_here("-rs")
    assert ran.code == 0
    assert "arena curate imo_proof" in ran.text
    for name in INPUTS:
        report = json.loads((ran.folder / name / "report.json").read_text())
        assert report["dataset"]["demo"]
        assert report["gate"]["passed"]


def test_freshly_curated_real_pairs_pass_the_shipped_gate(project, reference_data, arena):
    project.shipped("search_arena")
    source = reference_data / "search_arena/dataset.csv"
    assert "Kept 975 of 1,352 rows" in arena("curate", "search_arena", "--source", source).stdout
    splits = [build("search_arena", split=split).samples() for split in ("train", "val", "test")]
    rows = [sample.row for split in splits for sample in split]
    assert len({frozenset([row["response_a"], row["response_b"]]) for row in rows}) == 300

    ran = project.run_here("--domain", "search_arena")
    assert (ran.code, ran.report["total"], ran.report["dataset"]["demo"]) == (0, 100, False)


SPAM = """
from pytest_arena import Columns, CuratedDomain
from pytest_arena.domains.download import Origin

class Spam(CuratedDomain):
    name = "spam"
    columns = Columns(id="id", inputs={"mail": "text"}, label="kind")
    labels = ("spam", "wanted")
    origin = Origin(address="mail.csv", notice="Ours.")
"""


def test_a_users_subclass_gets_its_splits_and_keeps_its_source(arena, tmp_path, monkeypatch):
    (tmp_path / "spam.py").write_text(SPAM)
    whole = tmp_path / "data/spam/dataset.csv"
    whole.parent.mkdir(parents=True)
    rows = (f"{n},mail {n},{'spam' if n % 2 else 'wanted'}\n" for n in range(400))
    whole.write_text(text := "id,text,kind\n" + "".join(rows))
    monkeypatch.chdir(tmp_path)
    result = arena("curate", "spam.py:Spam", "--source", whole)
    assert result.exit_code == 0, result.output
    assert whole.read_text() == text
    for split in ("train", "val", "test"):
        file = whole.with_name(f"dataset_filtered_100_{split}.csv")
        assert len(file.read_text().splitlines()) == 1 + 100
