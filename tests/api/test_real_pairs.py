"""Every way of running gives one report, on real data."""

import pytest

from pytest_arena import evaluate
from tests.project import without_timings


@pytest.mark.slow
def test_the_real_pairs_give_one_report_whichever_way_they_are_run(project, reference_data):
    dataset = reference_data / "search_arena/dataset.csv"
    suite = project.write(
        "evalsuites/search_arena.yaml", f"domain: search_arena\ndataset: {dataset}"
    )
    plain = project.run()
    assert (plain.report["total"], plain.report["complete"]) == (1352, True)
    assert 0.5 < plain.report["overall_accuracy"] < 1
    shared = project.run("-n2")
    others = [shared, evaluate(suite), project.run(f"--arena-answers={shared.folder}")]
    for other in others:
        assert without_timings(other.report) == without_timings(plain.report)
    tables = {(run.folder / "predictions.csv").read_bytes() for run in [plain, *others]}
    assert len(tables) == 1
