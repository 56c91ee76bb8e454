"""Out of threads, file descriptors or memory: go on with fewer, or stop and name the cause."""

import errno
import socket
import sys
import threading

import pytest

from pytest_arena.store.journal import Journal
from pytest_arena.store.opening import open_run


@pytest.fixture
def allow_threads(monkeypatch):
    """Refuse threads as the system does, once so many more than now are alive."""
    start, started, lock = threading.Thread.start, [], threading.RLock()

    def allow(most):
        def start_if_allowed(thread):
            with lock:
                if sum(other.is_alive() for other in started) >= most:
                    raise RuntimeError("can't start new thread")
                start(thread)
                started.append(thread)

        monkeypatch.setattr(threading.Thread, "start", start_if_allowed)

    return allow


@pytest.mark.parametrize("timeout", [None, 30], ids=["a thread a call", "two threads a call"])
def test_with_few_threads_every_sample_is_asked_once(project, allow_threads, timeout):
    project.quiz(size=40, agent="time.sleep(0.02); return right", num_workers=30, timeout=timeout)
    allow_threads(8)
    ran = project.run_here()
    assert (ran.code, project.take_calls()) == (0, list(range(40)))
    assert (ran.report["usage"]["calls"], "abandoned" in ran.report["usage"]) == (40, False)
    assert "no more threads (see ulimit -u and ulimit -v), so fewer calls" in ran.text


@pytest.mark.parametrize(("most", "timeout"), [(0, None), (1, 30)])
def test_with_no_thread_for_a_call_the_run_stops_and_says_why(
    project, allow_threads, most, timeout
):
    project.quiz(timeout=timeout)
    allow_threads(most)
    ran = project.run_here()
    assert (ran.code, ran.report["counts"]["not_run"], project.take_calls()) == (1, 10, [])
    assert "no more threads" in ran.report["stopped"]


@pytest.mark.parametrize(("refusals", "answered"), [(1, 10), (1000, 0)])
def test_a_lack_of_descriptors_is_not_blamed_on_the_server(
    project, server, monkeypatch, refusals, answered
):
    connect, refused = socket.create_connection, iter(range(1, refusals + 1))

    def connect_if_allowed(*args, **options):
        if next(refused, 0):
            raise OSError(errno.EMFILE, "Too many open files")
        return connect(*args, **options)

    monkeypatch.setattr(socket, "create_connection", connect_if_allowed)
    project.quiz()
    project.suite(agent=None, model="gpt-4o", base_url=server.url, max_retries=0)
    ran = project.run_here()
    assert ran.report["counts"]["not_run"] == 10 - answered
    assert ran.report["total_correct"] == ran.report["usage"]["calls"] == answered
    assert ("see ulimit -n" in ran.text, "Start the server" in ran.text) == (True, False)


def test_an_agent_that_runs_out_itself_is_told_the_fix(project):
    errors = "OSError(24, 'Too many open files'), MemoryError()"
    project.quiz(size=2, agent=f"raise [{errors}][number]")
    text = project.run_here().text
    assert "Too many open files (raise ulimit -n, or lower --arena-num-workers)" in text
    assert "MemoryError (the process is out of memory or threads" in text


def test_no_memory_for_a_verdict_stops_the_run_and_loses_no_answer(project, monkeypatch):
    add_all = Journal.add_all

    def add_if_room(journal, events):
        for trial, its_events in events.items():
            for event in its_events:
                if getattr(event, "sample_id", None) == "3":
                    raise MemoryError
                add_all(journal, {trial: [event]})

    project.quiz(num_workers=1)
    with monkeypatch.context() as short_of_memory:
        short_of_memory.setattr(Journal, "add_all", add_if_room)
        stopped = project.run_here()
    assert (stopped.code, stopped.report["total"]) == (1, 3)
    assert "there is no memory left" in stopped.report["stopped"]
    assert (project.run_here(resume=stopped).code, project.take_calls()) == (0, list(range(10)))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_printing_more_than_fits_in_memory_loses_no_answer(project):
    project.quiz(
        size=2,
        num_workers=1,
        agent="""
        import resource; resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        for _ in range(1000 * number): print(chr(120 + number) * 1_999_999)
        return right
        """,
    )
    ran = project.run(timeout=60)
    assert ran.code == 0
    assert "y [... 1,999,980,100 characters ...] y" in open_run(ran.folder).results()[1].output
