"""Limits hold in total, however many workers there are."""

import pytest

REPORTS_A_CENT = """
from pytest_arena import report_usage
time.sleep(0.02); report_usage(input_tokens=100, output_tokens=5, cost=0.01)
return right
"""


def test_max_calls_is_exact_and_the_run_resumes(project):
    project.quiz(size=40)
    stopped = project.run_here("--arena-max-calls", 7)
    assert len(project.take_calls()) == stopped.report["total"] == 7
    assert list(stopped.cases.values()).count("skipped") == 33
    assert stopped.code == 1, "what was not run did not pass"
    assert "33 not run: --arena-max-calls 7 is reached" in stopped.text
    assert project.run_here("--arena-max-calls", 33, resume=stopped).code == 0


@pytest.mark.slow
def test_max_cost_overshoots_by_the_calls_in_flight_at_most(project):
    project.quiz(size=60, agent=REPORTS_A_CENT)
    usage = project.run_here("-n", 2, "--arena-max-cost", 0.1, "--num_workers", 4).report["usage"]
    assert 10 <= usage["calls"] == len(project.take_calls()) <= 10 + 3
    assert usage["cost"] == pytest.approx(usage["calls"] * 0.01)
    assert usage["tokens"] == usage["calls"] * 105


def test_an_unknown_cost_is_not_free(project):
    project.quiz(size=60)
    ran = project.run_here("--arena-max-cost", 5)
    assert len(project.take_calls()) <= 5
    assert ran.report["usage"]["cost"] is None
    assert "a call's cost is not known" in ran.text
