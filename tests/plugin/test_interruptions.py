"""Nothing that was paid for is lost: kills, Ctrl-C, hangs, crashes and a full disk."""

import os
import re
import shlex
import signal
import subprocess
import sys
from collections import Counter

import pytest

from tests.project import Ran, wait_until, without_timings

posix_only = pytest.mark.skipif(os.name != "posix", reason="sends signals to a process group")

# From sample 40 on, calls hang for as long as the file `hold` is there.
HELD_AT_40 = """
for _ in range(5_000):
    if number < 40 or not Path(__file__).with_name("hold").exists(): break
    time.sleep(0.02)
return wrong if number % 7 == 0 else right
"""


def interrupt_when_held(project, workers, how, *, whole_group=True):
    """Start a run, wait until all five of its calls hang, and send it a signal."""
    hold, log = project.write("hold", ""), project.path / "calls.log"
    command = ["evalsuites", "--run_id", "broken", "-n", str(workers), "--num_workers", "5"]
    with (project.path / "out.txt").open("w") as out:
        process = subprocess.Popen(
            [sys.executable, "-m", "pytest", *command],
            stdout=out,
            stderr=out,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )

    def is_held():
        assert process.poll() is None, (project.path / "out.txt").read_text()
        return log.exists() and sum(int(n) >= 40 for n in log.read_text().split()) >= 5

    try:
        wait_until(is_held)
        (os.killpg if whole_group else os.kill)(process.pid, how)
        process.wait(60)
    finally:
        process.kill()
        hold.unlink()
    return process.returncode, Ran(None, project.path / "outputs/broken", None)


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("workers", [0, 2])
def test_after_kill_9_resume_repeats_only_the_calls_in_flight(project, workers):
    project.quiz(size=100, agent=HELD_AT_40, min_score=0.5)
    unbroken = project.run_here()
    project.take_calls()
    _, killed = interrupt_when_held(project, workers, signal.SIGKILL)
    asked = project.take_calls()

    journal = killed.folder / "journal.jsonl"
    last_line = journal.read_bytes().splitlines()[-1]
    journal.write_bytes(journal.read_bytes()[: -len(last_line) // 2])
    resumed = project.run_here(resume=killed)

    times_asked = Counter(asked + project.take_calls())
    twice = [number for number, times in times_asked.items() if times > 1]
    assert len(times_asked) == 100
    assert len(twice) == 5, "those in flight: the line that was cut held only a verdict"
    assert "was cut short" in resumed.text
    assert without_timings(resumed.report) == without_timings(unbroken.report)
    assert resumed.cases == unbroken.cases
    assert resumed.code == 0


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize(("workers", "whole_group"), [(0, True), (2, True), (2, False)])
def test_ctrl_c_leaves_an_incomplete_report_and_a_resume_command(project, workers, whole_group):
    project.quiz(size=60, agent=HELD_AT_40, min_score=0.5)
    code, broken = interrupt_when_held(project, workers, signal.SIGINT, whole_group=whole_group)
    report, text = broken.report, (project.path / "out.txt").read_text()
    assert code == 2
    assert (report["complete"], report["gate"]["passed"]) == (False, False)
    assert report["counts"]["error"] == 0
    assert report["total"] == len(project.take_calls()) - 5
    assert "Traceback" not in text

    command = shlex.split(re.search(r"^resume +(.*)", text, re.MULTILINE)[1])
    assert project.pytest_here(*command[1:], "-n0").ret == 0
    assert len(project.take_calls()) == report["counts"]["not_run"]
    assert broken.report["complete"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "hang",
    [
        "time.sleep(1000)",
        "await asyncio.sleep(1000)",
        "await asyncio.sleep(0); time.sleep(1000)",
        "await asyncio.to_thread(time.sleep, 1000)",
    ],
    ids=["plain", "async", "blocks-the-loop", "in-a-thread-pool"],
)
def test_a_hang_costs_one_error_and_the_process_exits(project, hang):
    pause = "await asyncio.sleep(0.01)" if "await" in hang else ""
    project.quiz(agent=f"if number == 3: {hang}\n{pause}\nreturn right")
    ran = project.run("--arena-timeout", 1)
    assert (ran.report["question_ids_errored"], ran.report["total_correct"]) == (["3"], 9)
    assert "no answer within the timeout of 1 s" in ran.text


def test_an_async_agent_that_exits_costs_one_error(project):
    project.quiz(agent="await asyncio.sleep(0.01)\nif number == 3: sys.exit()\nreturn right")
    report = project.run_here().report
    assert (report["question_ids_errored"], report["total_correct"]) == (["3"], 9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "killers"),
    [
        (["-n", 2], [7]),
        (["-n", 1], [2, 11, 23]),  # seven workers in turn
        (["-n", 1, "--dist", "loadfile"], [7]),
    ],
    ids=["load", "more-than-xdist-would-restart", "loadfile"],
)
def test_a_sample_that_kills_its_worker_costs_one_error(project, options, killers):
    agent = f"time.sleep(0.02)\nif number in {killers}: os._exit(1)\nreturn right"
    project.quiz(size=30, agent=agent)
    ran = project.run_here(*options, "--num_workers", 6)
    assert ran.report["question_ids_errored"] == [str(number) for number in killers]
    assert ran.report["total_correct"] == 30 - len(killers)
    assert ran.cases == {f"sample[{n}]": "error" if n in killers else "passed" for n in range(30)}
    assert f"{30 - len(killers)} passed, {len(killers)} error" in ran.result.stdout.lines[-1]
    assert ran.code == 1


@pytest.mark.slow
@posix_only
def test_a_full_disk_stops_the_run_and_the_journal_resumes(project):
    project.quiz(size=200, agent="print('x' * 400); return right", min_score=0.5)
    project.write(
        "conftest.py",
        """
        import os, resource
        if os.path.exists("full"):
            resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))
        """,
    )
    full = project.write("full", "")
    stopped = project.run()
    asked = project.take_calls()
    assert stopped.code == 1
    assert "journal.jsonl cannot be written: File too large. Make room" in stopped.text
    assert "Traceback" not in stopped.text
    assert 0 < len(asked) < 100

    full.unlink()
    resumed = project.run_here(resume=stopped)
    assert (resumed.code, resumed.report["total_correct"]) == (0, 200)
    assert len(asked) + len(project.take_calls()) <= 200 + 5
