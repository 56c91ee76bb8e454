"""An agent's child processes carry nothing of the run with them."""

import os
import signal

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.mark.slow
def test_a_process_pool_that_outlives_a_kill_does_not_hold_the_journal(project):
    project.quiz(
        size=4,
        num_workers=1,
        agent="""
        if number == 2 and not os.path.exists("orphan"):
            import concurrent.futures, multiprocessing
            pool = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
            Path("orphan").write_text(str(pool.submit(os.getpid).result()))
            os.kill(os.getpid(), 9)
        return right
        """,
    )
    killed = project.run()
    try:
        resumed = project.run_here(resume=killed)
    finally:
        os.kill(int((project.path / "orphan").read_text()), signal.SIGKILL)
    assert (killed.code, resumed.code, project.take_calls()) == (-9, 0, [0, 1, 2, 2, 3])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first_line", "timeout"),
    [("", None), ("", 30), ("await asyncio.sleep(0)", None)],
    ids=["plain", "with a timeout", "async"],
)
def test_a_forked_child_ends_where_it_leaves_the_agent(project, first_line, timeout):
    project.quiz(
        size=5,
        num_workers=1,
        timeout=timeout,
        domain="exact_match",
        agent=f"""
        {first_line}
        if not (child := os.fork()):
            import signal; signal.alarm(10)  # in case it goes on
            if number == 0: sys.exit()
            if number == 1: sys.exit(7)
            if number == 2: raise ValueError
            return right
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return right if status == [0, 7, 1, 0, 0][number] else status
        """,
    )
    ran = project.run()
    assert (ran.code, project.take_calls()) == (0, list(range(5)))
