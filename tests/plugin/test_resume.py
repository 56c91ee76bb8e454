import shlex
import shutil
from contextlib import closing
from dataclasses import replace

import pytest

from pytest_arena.store.journal import Journal

FAILS_WHILE_DOWN = """
if number in (2, 5) and os.path.exists("down"): raise OSError("the server is down")
return right
"""


def test_resume_redoes_exactly_the_errors(project):
    project.quiz(agent=FAILS_WHILE_DOWN)
    down = project.write("down", "")
    first = project.run_here()
    project.take_calls()
    down.unlink()
    second = project.run_here(resume=first)
    assert project.take_calls() == [2, 5]
    assert (second.code, second.report["total_correct"], len(second.cases)) == (0, 10, 10)
    assert (second.report["usage"]["calls"], second.report["usage"]["abandoned"]["calls"]) == (
        10,
        2,
    )


def test_resuming_a_part_keeps_the_rest(project):
    project.quiz()
    report = project.run_here("-k", "[3]", resume=project.run_here()).report
    assert (report["total"], report["complete"]) == (10, True)


def test_a_run_folder_is_never_overwritten(project):
    project.quiz()
    first = project.run_here()
    before = {file.name: file.read_bytes() for file in first.folder.iterdir()}
    second = project.run_here("--run_id", first.folder.name)
    assert second.code == 4
    assert "--resume_from outputs/run1" in second.text
    assert before == {file.name: file.read_bytes() for file in first.folder.iterdir()}


def test_a_second_run_in_the_same_folder_is_refused(project):
    project.quiz()
    first = project.run_here("--num_samples", 2)
    with closing(Journal(first.folder)):
        second = project.run_here(resume=first)
    assert second.code == 4
    assert "Another run is writing to outputs/run1" in second.text


def test_changes_are_refused_by_name_until_forced(project):
    project.quiz(agent="import helper\nreturn right")
    project.write("helper.py", "PROMPT = 'old'")
    first = project.run_here("--num_samples", 5, "--arena-model", "small")
    project.take_calls()
    project.write("helper.py", "PROMPT = 'new'")
    data = project.path / "quiz.csv"
    data.write_text(data.read_text().replace("3 no,no", "3 yes,yes"))

    refused = project.run_here("--arena-model", "large", resume=first)
    assert (refused.code, project.take_calls()) == (4, [])
    for named in (
        "agent's code",
        "small -> large",
        "1 row of the data (3)",
        "--arena-force-resume",
    ):
        assert named in refused.text

    forced = project.run_here("--arena-force-resume", resume=first)
    assert project.take_calls() == [3, 5, 6, 7, 8, 9]
    assert forced.report["total_correct"] == 10
    assert "agent's code" in forced.report["agent"]["changed_on_resume"]


def test_a_moved_project_with_reordered_rows_resumes(project):
    project.quiz()
    first = project.run_here("--num_samples", 4)
    project.take_calls()
    header, *rows = (project.path / "quiz.csv").read_text().splitlines()
    project.write("quiz.csv", "\n".join([header, *reversed(rows)]) + "\n")
    shutil.move(project.path / "agent.py", project.path / "renamed.py")
    report = project.run_here("--agent_path", "renamed.py", resume=first).report
    assert project.take_calls() == [4, 5, 6, 7, 8, 9]
    assert report["question_ids_passed"] == list("9876543210")


def test_a_hyperagents_folder_with_only_predictions_resumes(project):
    project.quiz(size=5)
    old = "id,text,label,prediction\n0,0 yes,yes,Yes\n1,1 no,no,None\n2,2 yes,yes,\n3,3 no,no,yes\n"
    folder = project.write("old/predictions.csv", old).parent
    result = project.pytest_here("evalsuites", "--resume_from", "old")
    assert project.take_calls() == [2, 4]
    result.stdout.fnmatch_lines(["samples*3 passed, 1 wrong, 1 invalid"])
    assert (folder / "predictions.imported.csv").read_text() == old
    assert "1,1 no,no,None" in (folder / "predictions.csv").read_text()


def test_several_suites_resume_together_or_alone(project):
    project.quiz(size=4, name="one")
    project.suite("two")
    first = project.run_here("--arena-max-calls", 2, "--num_workers", 1)
    assert project.take_calls() == [0, 1]
    alone = project.run_here("--domain", "two", resume=first).report
    assert [suite["complete"] for suite in alone["suites"].values()] == [False, True]
    project.take_calls()
    assert project.run_here(resume=first).report["complete"]
    assert project.take_calls() == [2, 3]


@pytest.mark.parametrize("folder", ["nowhere", "evalsuites"])
def test_only_a_run_folder_can_be_resumed(project, folder):
    project.quiz()
    ran = project.run_here("--resume_from", folder)
    assert ran.code == 4
    assert f"{folder} is not a run folder" in ran.text


def test_a_resume_takes_up_new_clusters_and_other_columns(project, arena):
    project.quiz()
    first = project.run_here()
    data = project.path / "quiz.csv"
    data.write_text("".join(f"{line},topic\n" for line in data.read_text().splitlines()))
    project.suite(cluster_column="label")
    assert project.run_here(resume=first).report["independent_cases"] == 2
    arena("report", "--dname", first.folder)
    assert first.report["independent_cases"] == 2
    assert "topic" in (first.folder / "predictions.csv").read_text()


def test_a_folder_one_level_off_is_not_paid_for_afresh(project):
    project.quiz()
    first = project.run_here("--arena-max-calls", 4)
    project.take_calls()
    above = project.run_here(resume=replace(first, folder=first.folder.parent))
    assert (above.code, project.take_calls()) == (4, [])
    assert "outputs holds no run of quiz, but outputs/run1" in above.text
    assert list(above.folder.iterdir()) == [first.folder]


def test_a_marked_test_resumes_from_its_own_subfolder(project):
    project.quiz()
    marked = "import pytest\n@pytest.mark.arena('quiz')\ndef test_any(prediction): pass"
    project.write("test_it.py", marked)
    first = project.run_here("--arena-max-calls", 4, target="test_it.py")
    own = replace(first, folder=first.folder / "test_any")
    assert project.run_here(resume=own).code == 4
    assert project.run_here(target="test_it.py", resume=own).report["complete"]
    assert project.take_calls() == list(range(10))


@pytest.mark.parametrize("stop", [["-x"], ["-vx"], ["--maxfail", "1"]])
def test_the_resume_command_does_not_stop_at_the_same_failure(project, stop):
    project.quiz(agent="return wrong")
    ran = project.run_here(*stop, "--num_workers", 1)
    (line,) = (line for line in ran.result.outlines if line.startswith("resume "))
    project.pytest_here(*shlex.split(line)[2:])
    assert ran.report["counts"]["wrong"] == 10
