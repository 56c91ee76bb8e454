"""The exit rules, the two gates, and the options for cheaper or sounder runs."""

import json
import shutil

import pytest

from pytest_arena.stats.intervals import wilson

EIGHT_OF_TEN = "return wrong if number % 10 < 2 else right"


@pytest.mark.parametrize(("min_score", "code", "case"), [(0.8, 0, "passed"), (0.81, 1, "failure")])
def test_the_gate_decides_and_is_one_more_case_in_junit_alone(project, min_score, code, case):
    project.quiz(agent=EIGHT_OF_TEN, min_score=0.1)
    ran = project.run_here("--arena-min-score", min_score)
    assert (ran.code, ran.cases["gate"], len(ran.cases)) == (code, case, 11)
    assert ran.report["gate"]["passed"] is (code == 0)
    assert "8 passed, 2 wrong in" in ran.text
    assert "[100%]" in ran.text


@pytest.mark.parametrize(("max_errors", "code"), [(None, 1), (2, 0)])
def test_errors_count_against_the_score_and_the_gate(project, max_errors, code):
    project.quiz(
        agent="return 1 / 0 if number < 2 else right", min_score=0.5, max_errors=max_errors
    )
    ran = project.run_here()
    assert (ran.code, ran.report["overall_accuracy"], ran.report["total"]) == (code, 0.8, 10)


def test_a_run_that_scored_nothing_fails_and_holds_no_nan(project):
    project.quiz(min_score=0)
    ran = project.run_here("--arena-max-calls", 0)
    assert (ran.code, ran.report["gate"]["reason"]) == (1, "no sample was scored")
    assert "NaN" not in (ran.folder / "report.json").read_text()
    assert ran.report["confidence_interval"] == [0, 1]


def test_one_suites_gate_does_not_excuse_anothers_wrong_answers(project):
    project.quiz(agent=EIGHT_OF_TEN, name="gated", min_score=0.5)
    project.suite("plain")
    ran = project.run_here()
    assert ran.code == 1
    assert {name: s["score"] for name, s in ran.report["suites"].items()} == {
        "gated": 0.8,
        "plain": 0.8,
    }
    assert json.loads((ran.folder / "gated/report.json").read_text())["gate"]["passed"]


def test_the_baseline_gate_fails_on_a_regression_and_not_on_noise(project):
    project.quiz(size=60, agent=EIGHT_OF_TEN)
    baseline = project.run_here()

    project.agent("return wrong if number % 10 in (1, 2) or number == 5 else right")
    noise = project.run_here("--arena-baseline", baseline.folder)
    assert (noise.code, noise.report["comparison"]["verdict"]) == (0, "inconclusive")

    project.suite(max_drop=0.01)
    assert project.run_here("--arena-baseline", baseline.folder).code == 1

    # The report alone, as CI would keep it.
    project.suite()
    project.agent("return wrong if number % 10 < 4 else right")
    kept = shutil.copy(baseline.folder / "report.json", project.path / "baseline.json")
    worse = project.run_here("--arena-baseline", kept)
    assert (worse.code, worse.cases["gate"]) == (1, "failure")
    assert len(worse.report["comparison"]["broken"]) == 12


def test_a_missing_baseline_is_an_error_before_any_call(project):
    project.quiz()
    ran = project.run_here("--arena-baseline", "outputs/nowhere")
    assert (ran.code, project.take_calls(), ran.folder.exists()) == (4, [], False)
    assert "There is no run at outputs/nowhere" in ran.text


def test_identical_repeats_add_no_precision(project):
    project.quiz(size=20, agent=EIGHT_OF_TEN)
    report = project.run_here("--arena-repeats", 5).report
    assert len(project.take_calls()) == report["total"] == 100
    assert report["confidence_interval"] == pytest.approx(wilson(0.8, 20))
    assert report["repeats"] == {"count": 5, "unstable_ids": []}
    assert len(report["question_ids_passed"]) == 16


def test_unstable_samples_are_named_and_clusters_are_cases(project):
    project.quiz(
        size=4,
        cluster_column="label",
        agent="""
        agent.asked = getattr(agent, "asked", 0) + (number == 2)
        return wrong if number == 2 and agent.asked == 1 else right
        """,
    )
    ran = project.run_here("--arena-repeats", 2, "--num_workers", 1)
    assert ran.report["repeats"]["unstable_ids"] == ["2"]
    assert ran.report["independent_cases"] == 2
    assert "1 sample unstable over 2 repeats: 2" in ran.text


def test_a_staged_run_is_scaled_and_resuming_runs_only_the_rest(project):
    project.quiz(size=40, agent=EIGHT_OF_TEN)
    staged = project.run_here("--arena-staged")
    assert staged.report["staged"] == {"samples": 10, "fraction": 0.25, "scaled_score": 0.2}
    assert project.take_calls() == list(range(10))
    full = project.run_here(resume=staged).report
    assert project.take_calls() == list(range(10, 40))
    assert (full["total"], "staged" in full) == (40, False)


@pytest.mark.slow
@pytest.mark.parametrize(("min_score", "code", "workers"), [(0.6, 0, 0), (0.98, 1, 1)])
def test_early_stopping_decides_the_gate_on_a_few_samples(project, min_score, code, workers):
    project.quiz(size=1000, agent=EIGHT_OF_TEN, min_score=min_score)
    ran = project.run_here("--arena-early-stop", "-n", workers)
    calls = project.take_calls()
    assert (ran.code, ran.report["stopped_early"], ran.report["complete"]) == (code, True, False)
    assert len(calls) == ran.report["total"] < 150
    assert max(calls) > 500, "the order is random"
    assert list(ran.cases.values()).count("skipped") == 1000 - len(calls)


def test_early_stopping_is_not_swayed_by_quick_right_answers(project):
    agent = "if number % 2: time.sleep(0.15)\nreturn wrong if number % 2 else right"
    project.quiz(size=400, agent=agent, min_score=0.8)
    ran = project.run_here("--arena-early-stop", "--num_workers", 60)
    assert (ran.code, ran.report["stopped_early"]) == (1, True)


@pytest.mark.parametrize(
    ("judge", "accuracy", "consistency", "first"),
    [('"a"', 0.5, 0, 1), ('"a" if "good" in inputs["left"] else "b"', 1, 1, 0.5)],
)
def test_swapping_shows_position_bias(project, judge, accuracy, consistency, first):
    sides = [("good and long", "bad", "a"), ("bad, but longer", "good", "b"), ("good!", "no", "a")]
    rows = [
        {"id": n, "left": a, "right": b, "label": label} for n, (a, b, label) in enumerate(sides)
    ]
    project.table("quiz.csv", rows)
    project.write("agent.py", f"def agent(inputs): return {judge}")
    project.suite(input_columns=["left", "right"], sides={"a": "left", "b": "right"})
    report = project.run_here("--arena-swap").report
    swap = report["swap"]
    assert report["overall_accuracy"] == swap["accuracy"] == accuracy
    assert (swap["consistency"], swap["first_position_rate"]) == (consistency, first)
    assert swap["human_longer_rate"] == pytest.approx(2 / 3)
    assert swap["judge_longer_rate"] == pytest.approx(0.5 if first == 1 else 2 / 3)


MIGHT_SKIP = """
import pytest

def pytest_collection_modifyitems(items):
    items.reverse()
    for item in items:
        item.add_marker(pytest.mark.skipif("0 > 1", reason=""))
"""


def test_samples_asked_on_demand_count_towards_completeness(project):
    project.quiz(size=40, min_score=0.1)
    project.write("conftest.py", MIGHT_SKIP)
    cut_short = project.run_here("--arena-max-calls", 3)
    assert (cut_short.code, cut_short.report["counts"]["not_run"]) == (1, 37)
    assert project.run_here("--arena-early-stop").code == 0


def test_early_stopping_with_x_and_another_order_ends(project):
    project.quiz(size=200, agent=EIGHT_OF_TEN, min_score=0.8)
    project.write("conftest.py", "def pytest_collection_modifyitems(items): items.reverse()")
    assert project.run_here("--arena-early-stop", "-x").code == 1


def test_an_unfinished_baseline_is_refused(project):
    project.quiz()
    baseline = project.run_here("--arena-max-calls", 4).folder
    for run in (baseline, shutil.copy(baseline / "report.json", project.path / "kept.json")):
        ran = project.run_here("--arena-baseline", run)
        assert ran.code == 4
        assert "did not finish all its samples" in ran.text


def test_errors_in_a_baseline_are_told_and_cannot_be_all_of_it(project, arena):
    project.quiz(agent="raise OSError")
    broken = project.run_here()
    project.agent("return right")
    refused = project.run_here("--arena-baseline", broken.folder)
    assert (refused.code, "ended in errors there" in refused.text) == (4, True)
    compared = arena("compare", broken.folder, project.run_here().folder)
    assert "10 errors in the old run, 0 in the new" in compared.output


def test_a_kept_report_outlives_a_change_of_line_endings_but_not_of_rows(project):
    project.quiz()
    kept = shutil.copy(project.run_here().folder / "report.json", project.path / "baseline.json")
    table = project.path / "quiz.csv"
    table.write_bytes(table.read_bytes().replace(b"\r\n", b"\n"))
    assert project.run_here("--arena-baseline", kept).code == 0
    table.write_text(table.read_text().replace("0 yes", "0 yes indeed"))
    assert project.run_here("--arena-baseline", kept).code == 4
