"""What is scored is what the report names."""

import pytest

AGENT = "{}\ndef agent(inputs): return ANSWER"
#: The agent as a suite names it, its file, its import, and the file that this reaches.
LAYOUTS = {
    "a package beside it": ("../bot.py", "bot.py", "from myapp.logic import *", "myapp/logic.py"),
    "a package above it": (
        "../a/bot.py",
        "a/bot.py",
        "from myapp.logic import *",
        "myapp/logic.py",
    ),
    "its own package": (
        "../myapp/bot.py",
        "myapp/bot.py",
        "from myapp.logic import *",
        "myapp/logic.py",
    ),
    "a relative import": ("myapp.bot", "myapp/bot.py", "from .logic import *", "myapp/logic.py"),
    "an __init__": ("../a/bot.py", "a/bot.py", "from myapp import *", "myapp/__init__.py"),
    "pytest's pythonpath": ("../bot.py", "bot.py", "from logic import *", "lib/logic.py"),
}


@pytest.fixture(params=LAYOUTS)
def helper(project, request):
    """The file that decides the agent's answer, which is "yes" to begin with."""
    spec, file, line, helper = LAYOUTS[request.param]
    project.quiz(size=3)
    project.suite(agent=spec, domain="exact_match")
    project.write("pytest.ini", "[pytest]\npythonpath = lib")
    project.write("myapp/__init__.py", "")
    project.write(file, AGENT.format(line))
    return project.write(helper, "ANSWER = 'yes'")


def test_a_resume_notices_a_changed_helper_and_no_other_file(project, helper):
    first = project.run_here("--num_samples", 1)
    project.write("myapp/unrelated.py", "")
    assert project.run_here("--num_samples", 2, resume=first).report["total"] == 2
    helper.write_text("ANSWER = 'no '")
    refused = project.run_here(resume=first)
    assert (refused.code, refused.report["total"]) == (4, 2)
    assert "this changed: the agent's" in refused.text


def test_a_second_run_in_one_process_scores_the_new_code(project, helper):
    first = project.run_here(keep_modules=True).report
    helper.write_text("ANSWER = 'no '")  # the same size, and most likely the same second
    second = project.run_here().report
    assert (first["question_ids_passed"], second["question_ids_passed"]) == (["0", "2"], ["1"])
    assert first["agent"] != second["agent"]


def test_a_resume_notices_another_seed(project):
    project.quiz(size=40, min_score=0.5, early_stop=True)
    first = project.run_here("--arena-max-calls", 3)
    project.take_calls()
    refused = project.run_here("--arena-seed", 1, resume=first)
    assert (refused.code, project.take_calls()) == (4, [])
    assert "the seed (0 -> 1)" in refused.text


def test_a_domains_helper_counts_as_its_code(project):
    project.write(
        "mine.py",
        """
        from myapp.logic import OUTCOME
        from pytest_arena import Domain, Record, Sample

        class Mine(Domain):
            def samples(self): return [Sample(id="0")]
            def evaluate(self, sample, agent): return Record(outcome=OUTCOME)
        """,
    )
    project.quiz()
    project.write("evalsuites/quiz.yaml", "domain: ../mine.py:Mine\nagent: ../agent.py")
    project.write("myapp/logic.py", "OUTCOME = 'passed'")
    first = project.run_here(keep_modules=True)
    project.write("myapp/logic.py", "OUTCOME = 'wrong' ")
    refused = project.run_here(resume=first, keep_modules=True)
    assert (first.code, refused.code, project.run_here().code) == (0, 4, 1)
    assert "this changed: the domain's" in refused.text
