"""The exit status and the reports agree, however a run came to its results."""

from pathlib import Path

import numpy as np
import pytest

from pytest_arena import ArenaError, Domain, Facts, Record, Sample, Source, evaluate
from pytest_arena.analysis.listing import list_runs
from tests.numbered import stored_text

KEY = "sk-proj-Zq81hTr7LmW2xYc40VbN"


class Counting(Domain):
    def samples(self):
        return [Sample(id=str(n), inputs={"n": n}, cluster=n // 2) for n in range(6)]

    def evaluate(self, sample, agent):
        return Record(outcome="passed", prediction=agent(sample.inputs))


def test_a_resume_of_a_sample_that_passed_does_not_hide_those_that_did_not(project):
    project.quiz(4, agent="return right if number else wrong")
    first = project.run_here()
    again = project.run_here(f"--resume_from={first.folder}", "-k", "sample[1]")
    assert (first.code, again.code) == (1, 1)


def test_an_entry_that_lf_left_without_a_gate_still_fails_its_leaderboard(project):
    project.write("bad.py", "def agent(inputs): return 'no'")
    agents = {"good": "../agent.py", "bad": "../bad.py"}
    project.quiz(10, agent="return right")
    project.suite(agent=None, agents=agents)
    test = "@pytest.mark.arena('quiz', min_score=0.8)\ndef test_it(sample, prediction):\n"
    project.write("test_it.py", f"import pytest\n{test}    assert prediction == sample.label")
    first = project.run_here(target="test_it.py")
    resume = f"--resume_from={first.folder}"
    project.run_here(resume, "--lf", target="test_it.py")
    assert "Passed" not in (first.folder / "summary.md").read_text()
    assert project.run_here(resume, "-k", "good", target="test_it.py").code == 1


def test_a_domain_s_numbers_and_nones_give_a_report_that_can_be_read_back(project):
    class Loose(Counting):
        facts = Facts(scale=np.float64(100), can_ensemble=1)

        def source(self):
            return Source(None, None, None)

        def summarize(self, records):
            return {"seen": np.int64(len(records))}

    run = evaluate(domain=Loose, agent=lambda inputs: "a")
    assert (run.report["independent_cases"], run.report["seen"]) == (3, 6)
    assert [each.score for each in list_runs(Path("outputs")).runs] == [100]


def test_a_score_cannot_take_one_of_the_report_s_keys(project):
    class Clashing(Counting):
        facts = Facts(score_key="usage")

    with pytest.raises(ArenaError, match="calls its score 'usage'"):
        evaluate(domain=Clashing, agent=lambda inputs: "a")


def test_a_key_in_what_a_domain_says_of_its_run_is_masked(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    class Telling(Counting):
        def samples(self):
            return [Sample(id="a", cluster=KEY, group=KEY)]

        def summarize(self, records):
            return {"url": f"http://host/?api_key={KEY}"}

        def highlights(self, report):
            return [KEY]

    run = evaluate(domain=Telling, agent=lambda inputs: "a")
    assert KEY not in f"{stored_text(run.folder)}{run!r}"


def test_a_key_in_the_reason_why_a_suite_is_skipped_is_masked(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    project.quiz(2)
    project.write(
        "absent.py",
        """
        import os
        from pytest_arena import Domain, Unavailable

        class Absent(Domain):
            evaluate = None

            def samples(self):
                raise Unavailable("No data at ?api_key=" + os.environ["OPENAI_API_KEY"])
        """,
    )
    project.write("evalsuites/absent.yaml", "domain: ../absent.py:Absent")
    ran = project.run_here()
    assert "No data at" in ran.text
    assert KEY not in f"{stored_text(ran.folder)}{ran.text}{ran.junit_file.read_text()}"
