"""What a run says of itself, and how suites that run together keep apart."""

import json
import shutil
import subprocess
import threading
from datetime import UTC, datetime
from importlib.metadata import version

import pytest

from pytest_arena import ArenaError, compare, evaluate, load_run
from tests.models.mock_server import failure, right_answer

SUITE = "evalsuites/quiz.yaml"


@pytest.fixture
def git(project, require, monkeypatch):
    require(shutil.which("git"), "git")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.path.parent))
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.invalid"]
    return lambda *args: subprocess.check_output([*command, *args], text=True).strip()


def code_of(run):
    return run.report["run"]["commit"], run.report["run"]["dirty"]


def test_a_run_says_when_it_started_and_a_resume_keeps_that(project):
    project.quiz(size=2)
    before = datetime.now(UTC)
    ran = project.run_here("--arena-max-calls=1")
    about = ran.report["run"]
    assert (about["id"], about["version"]) == ("run1", version("pytest-arena"))
    assert before <= datetime.fromisoformat(about["started"]) <= datetime.now(UTC)
    assert project.run_here(resume=ran).report["run"] == about
    again = evaluate(SUITE, answers=ran.folder, run_id="again").report["run"]
    assert (again["id"], again["started"] > about["started"]) == ("again", True)


def test_a_run_names_its_commit_and_whether_tracked_files_differ(project, git, monkeypatch):
    project.quiz(size=2)
    assert code_of(evaluate(SUITE)) == (None, None)
    git("init", "-q")
    assert code_of(evaluate(SUITE)) == (None, None)
    git("add", "agent.py", "quiz.csv", "evalsuites")
    git("commit", "-qm", "First")
    commit = git("rev-parse", "HEAD")
    assert code_of(evaluate(SUITE)) == code_of(project.run_here()) == (commit, False)
    project.agent("return wrong")
    assert code_of(evaluate(SUITE)) == (commit, True)
    monkeypatch.setenv("PATH", str(project.path))
    assert code_of(evaluate(SUITE)) == (None, None)


def two_models(project, server, **settings):
    project.quiz(size=6)
    (project.path / SUITE).unlink()
    for name in ("barred", "open"):
        project.suite(name, agent=None, model=name, base_url=server.url, **settings)


def counts_of(ran, outcome):
    return {name: suite["counts"][outcome] for name, suite in ran.report["suites"].items()}


@pytest.mark.parametrize(
    "refusal",
    [failure(401, "Incorrect API key"), failure(429, "Come back tomorrow", retry_after="86400")],
    ids=["key", "limit"],
)
def test_a_suite_that_is_refused_leaves_the_other_running(project, server, refusal):
    two_models(project, server, min_score=0.5, num_workers=1)
    server.respond = lambda asked: refusal if asked["model"] == "barred" else right_answer(asked)
    ran = project.run_here()
    assert (ran.code, counts_of(ran, "passed")) == (1, {"barred": 0, "open": 6})
    assert counts_of(ran, "not_run") == {"barred": 6, "open": 0}

    server.respond, server.requests = right_answer, []
    assert project.run_here(resume=ran).code == 0
    assert [asked["model"] for asked in server.requests] == ["barred"] * 6


@pytest.mark.slow
def test_calls_that_await_their_turn_do_not_sit_out_a_pause_that_stopped_the_run(project, server):
    project.quiz(size=2)
    project.suite(agent=None, model="barred", base_url=server.url, rpm=60)
    server.respond = lambda asked: failure(429, "Come back tomorrow", retry_after="86400")
    ran = project.run(timeout=30)
    assert (ran.code, ran.report["counts"]["not_run"]) == (1, 2)


def test_a_suite_that_is_told_to_wait_holds_up_no_other(project, server):
    two_models(project, server, max_retries=200, num_workers=2)
    answered, is_done = [], threading.Event()

    def respond(asked):
        if asked["model"] == "open":
            answered.append(asked)
            if len(answered) == 6:
                is_done.set()
        elif not is_done.is_set():  # so that waiting for this suite would never end the limit
            return failure(429, "Too many requests", retry_after="0.05")
        return right_answer(asked)

    server.respond = respond
    ran = project.run_here()
    assert (ran.code, counts_of(ran, "passed")) == (0, {"barred": 6, "open": 6})


@pytest.fixture
def journal(project):
    project.quiz(size=4, num_workers=1)
    run = evaluate(SUITE)
    project.take_calls()
    return run.folder / "journal.jsonl"


def test_whoever_reads_a_line_that_was_cut_short_says_so(project, arena, journal):
    folder = journal.parent
    journal.write_bytes(journal.read_bytes()[:-20])
    assert "was cut short" in arena("report", "--dname", folder).output
    for read in (
        lambda: load_run(folder),
        lambda: compare(folder, folder),
        lambda: evaluate(SUITE, answers=folder),
        lambda: evaluate(SUITE, resume_from=folder),
    ):
        with pytest.warns(UserWarning, match=r"line \d+ was cut short"):
            read()
    assert project.take_calls() == []


def test_keys_of_a_later_release_lose_no_answer(project, journal):
    events = [json.loads(line) | {"mood": [1]} for line in journal.read_text().splitlines()]
    events[0]["header"]["mood"] = 1
    journal.write_text("".join(json.dumps(event) + "\n" for event in events))
    assert evaluate(SUITE, answers=journal.parent).passed
    assert evaluate(SUITE, resume_from=journal.parent).passed
    assert project.take_calls() == []


@pytest.mark.parametrize("part", ["gate", "settings"])
def test_reports_are_rebuilt_whatever_a_later_release_added_to_the_header(arena, journal, part):
    first, rest = journal.read_text().split("\n", 1)
    start = json.loads(first)
    start["header"].setdefault(part, {})["mood"] = 1
    journal.write_text(f"{json.dumps(start)}\n{rest}")
    (report := journal.with_name("report.json")).unlink()
    assert arena("report", "--dname", journal.parent).exit_code == 0
    assert json.loads(report.read_text())["total_correct"] == 4


@pytest.mark.parametrize("key", ["answers", "baseline", "resume_from"])
def test_a_later_format_is_refused_by_name_and_left_alone(project, journal, key):
    first, rest = journal.read_text().split("\n", 1)
    journal.write_text(later := f"{json.dumps(json.loads(first) | {'format_version': 99})}\n{rest}")
    with pytest.raises(ArenaError, match="format 99, from a later pytest-arena"):
        evaluate(SUITE, **{key: journal.parent})
    assert (journal.read_text(), project.take_calls()) == (later, [])


@pytest.mark.parametrize("sliced", ["neither", "old", "new"])
def test_long_inputs_are_left_out_of_a_comparison_unless_a_slice_needs_them(sliced):
    rows = [{"id": n, "text": "ab"[n % 2] * 300, "label": "a"} for n in range(6)]
    agents = {"old": lambda inputs: "a", "new": lambda inputs: inputs["text"][0]}
    old, new = (
        evaluate(
            rows, agent=agent, scorers="exact", id_column="id", slices=["text"] * (sliced == s)
        )
        for s, agent in agents.items()
    )
    change = compare(old, new)
    assert change["broken"] == ["1", "3", "5"]
    deltas = {name[0]: part["delta"] for name, part in change["slices"].get("text", {}).items()}
    assert deltas == ({} if sliced == "neither" else {"a": 0, "b": -1})
