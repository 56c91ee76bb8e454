"""Marked tests on one suite and agent check one answer, and may ask the judge."""

import json
import re

import pytest

THREE = """
import pytest

@pytest.mark.arena("quiz")
def test_right(sample, prediction):
    assert prediction.startswith(sample.label)

@pytest.mark.arena("quiz", min_score=0.5)
def test_whole(answer):
    assert answer.output == answer.text != "yes"

@pytest.mark.arena("quiz")
def test_polite(judge):
    assert judge("It is polite.")
"""
PLEASE = "return right + ' please' * (number > 0)"


def report_of(ran, name):
    return json.loads((ran.folder / name / "report.json").read_text())


@pytest.fixture
def three(exam, project):
    exam.set(agent=PLEASE, judge={"agent": "../judge.py"})
    project.write("test_it.py", THREE)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 2])
def test_three_tests_and_their_suite_pay_for_one_answer(three, project, workers):
    ran = project.run_here("-n", workers, target=".")
    assert project.take_calls() == [0, 1, 2, 3, 100, 101, 102, 103]
    found = {name: report_of(ran, name)["score"] for name in ("", *re.findall(r"test_\w+", THREE))}
    assert found == {"": 1, "test_right": 1, "test_whole": 0.75, "test_polite": 0.75}
    assert sum(report_of(ran, name)["usage"]["calls"] for name in found) == 4
    assert report_of(ran, "test_polite")["judge_usage"]["calls"] == 4
    assert (ran.code, "I looked at 0." in ran.text) == (1, True)


def test_each_repeat_has_an_answer_of_its_own(three, project):
    project.run_here("--arena-repeats=2", "-k", "not polite", target="test_it.py")
    assert project.take_calls() == [0, 0, 1, 1, 2, 2, 3, 3]


def test_a_test_that_joins_on_resume_pays_for_no_answer(three, project):
    first = project.run_here(target="test_it.py::test_right")
    project.take_calls()
    project.run_here("-k", "not polite", target="test_it.py", resume=first)
    assert project.take_calls() == []


def test_an_outage_is_an_error_and_a_resume_pays_only_for_those_verdicts(three, project):
    outage = project.write("outage", "")
    first = project.run_here(target="test_it.py")
    assert report_of(first, "test_polite")["question_ids_errored"] == ["1", "3"]
    outage.unlink()
    project.take_calls()
    project.run_here(target="test_it.py", resume=first)
    assert (project.take_calls(), report_of(first, "test_polite")["score"]) == ([101, 103], 0.75)


def test_a_second_scoring_reuses_answers_and_asks_a_function_judge_again(three, project):
    first = project.run_here(target="test_it.py")
    judged = [number for number in project.take_calls() if number >= 100]
    again = project.run_here(f"--arena-answers={first.folder}", target="test_it.py")
    assert (project.take_calls(), again.cases) == (judged, first.cases)


def test_an_error_is_shared_too(three, project):
    project.agent("assert number; return right")
    ran = project.run_here("-k", "not polite", target="test_it.py")
    assert (project.take_calls(), list(ran.cases.values()).count("error")) == ([0, 1, 2, 3], 2)


def test_a_test_with_another_agent_gets_that_agents_answers(three, project):
    project.write("other.py", "def agent(inputs): return 'yes'")
    project.write("test_it.py", THREE.replace("min_score=0.5", "agent='other.py'"))
    ran = project.run_here("-k", "not polite", target="test_it.py")
    assert [suite["score"] for suite in ran.report["suites"].values()] == [1, 0]


def test_a_test_that_takes_the_judge_needs_one(three, exam, project):
    exam.suite()
    ran = project.run_here(target="test_it.py")
    assert (ran.code, project.take_calls()) == (pytest.ExitCode.USAGE_ERROR, [])
    assert "takes `judge`, but quiz has none" in ran.text


def test_a_fixture_of_your_own_may_be_called_judge(three, exam, project):
    exam.suite()
    project.write("conftest.py", "import pytest\n@pytest.fixture\ndef judge(sample): return bool")
    assert project.run_here(target="test_it.py::test_polite").code == 0


def test_a_verdict_that_a_limit_refuses_is_not_run_and_no_error(three, project):
    ran = project.run_here("--arena-max-calls=5", target="test_it.py::test_polite")
    report = report_of(ran, "test_polite")
    assert (ran.code, report["complete"], report["counts"]["error"]) == (1, False, 0)
