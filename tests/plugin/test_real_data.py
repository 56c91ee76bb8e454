"""From public data to a report."""

import csv
import hashlib
import json

import pytest


@pytest.mark.slow
def test_curated_human_judgements(project, arena, reference_data):
    project.shipped("search_arena", "paper_review")
    arena("curate", "search_arena", "--source", reference_data / "search_arena/dataset.csv")
    ran = project.run_here("--domain", "search_arena", "-n", 2)
    report, cases = ran.report, ran.cases
    assert (ran.code, cases.pop("gate"), report["dataset"]["demo"]) == (0, "passed", False)
    assert len(cases) == report["total"] == 100
    passed = {name for name, result in cases.items() if result == "passed"}
    assert passed == {f"sample[{key}]" for key in report["question_ids_passed"]}
    assert f"{len(passed)} passed, {100 - len(passed)} wrong in" in ran.text

    run_id = "initial_search_arena_filtered_100_train_0"
    options = (
        f"--domain search_arena --run_id {run_id} --subset _filtered_100_train --num_samples 10"
    )
    project.pytest_here("evalsuites", *options.split())
    assert (
        json.loads((project.path / "outputs" / run_id / "report.json").read_text())["total"] == 10
    )


def test_every_character_of_a_paper_reaches_the_agent(project, reference_data):
    project.shipped("paper_review")
    project.write(
        "digest.py",
        """
        import hashlib
        def agent(inputs): return hashlib.sha256(inputs["paper_text"].encode()).hexdigest()
        """,
    )
    report = project.run_here(
        "--arena-data-dir", reference_data, "--agent_path", "digest.py"
    ).report
    limit = csv.field_size_limit(10**6)
    path = reference_data / "paper_review/dataset_filtered_100_train.csv"
    with path.open(newline="", encoding="utf-8") as file:
        papers = [row["paper_text"] for row in csv.DictReader(file)]
    csv.field_size_limit(limit)
    assert sum("\0" in paper for paper in papers) == 47
    digests = {hashlib.sha256(paper.encode()).hexdigest() for paper in papers}
    assert set(report["label_distribution"]["prediction"]) == digests
