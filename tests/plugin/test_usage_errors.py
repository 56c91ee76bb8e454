"""Bad input is exit 4, with the cause and the fix, and no traceback."""

import pytest


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--domain", "quizz"], "No suite matches --domain quizz. Did you mean 'quiz'?"),
        (["--domain", "paper_review"], "`arena init` writes the shipped suites"),
        (["--agent_path", "nowhere.py"], "There is no file nowhere.py"),
        (
            ["--agent_path", "broken.py", "-n", 2],
            "failed: ZeroDivisionError: division by zero (broken.py, line 1)",
        ),
        (["--num_workers", "many"], "--arena-num-workers: num_workers must be a whole number"),
        (["--arena-output-dir=quiz.csv"], "Cannot write to quiz.csv/run1"),
    ],
)
def test_usage_errors(project, options, said):
    project.quiz()
    project.write("broken.py", "1 / 0")
    ran = project.run_here(*options)
    assert (ran.code, ran.folder.exists()) == (4, False)
    assert said in ran.text
    assert "Traceback" not in ran.text


def test_a_suite_that_cannot_run_is_skipped_unless_it_is_named(project):
    project.quiz(size=2)
    project.shipped("imo_proof")
    everything = project.run_here()
    assert everything.code == 0
    assert "imo_proof: There is no data/imo_proof/dataset.csv. Run `arena curate" in everything.text
    named = project.run_here("--domain", "imo_proof")
    assert named.code == 4
    assert "arena curate imo_proof" in named.text


def test_one_suites_base_url_never_reaches_anothers_agent(project):
    project.quiz()
    project.suite("other", base_url="http://127.0.0.1:8000/v1")
    ran = project.run_here()
    assert (ran.code, project.take_calls()) == (4, [])
    assert "The suites other, quiz differ in base_url" in ran.text


def test_two_suites_of_one_name_are_refused(project):
    project.quiz()
    project.write("other/quiz.arena.yaml", (project.path / "evalsuites/quiz.yaml").read_text())
    ran = project.run_here(target=".")
    assert (ran.code, project.take_calls()) == (4, [])
    assert "evalsuites/quiz.yaml and other/quiz.arena.yaml both make a run called quiz" in ran.text


def test_a_misnamed_suite_is_told_from_other_yaml(project):
    project.write("mine.yaml", "domain: search_arena")
    project.write("site.yaml", "domain: example.org")
    assert "Call it mine.arena.yaml" in project.run_here(target="mine.yaml").text
    assert "arena.yaml" not in project.run_here(target="site.yaml").text
