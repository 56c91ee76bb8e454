"""What an agent prints is kept with its sample."""

import re

import pytest

from pytest_arena.store.opening import open_run

MARKED = """
import pytest, time

@pytest.mark.arena("quiz")
def test_it(sample, capsys):
    print("the test's own"); time.sleep(0.002)
    assert capsys.readouterr() == ("the test's own\\n", "")
"""


def outputs(folder):
    return [record.output for record in open_run(folder).results()]


@pytest.mark.slow
def test_under_a_marked_test_every_line_stays_with_its_sample(project):
    project.quiz(
        size=30,
        agent="""
        for line in range(300):
            print(number, line, file=sys.stderr if line % 2 else sys.stdout)
            if line % 30 == 0: time.sleep(0.001)
        """,
    )
    project.write("test_it.py", MARKED)
    ran = project.run(target="test_it.py")
    assert ran.code == 0
    assert outputs(ran.folder / "test_it") == [
        "".join(f"{number} {line}\n" for line in range(300)) for number in range(30)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("timeout", [None, 0.3], ids=["a call", "a call that was given up on"])
def test_replacing_the_streams_in_the_middle_of_a_print_does_not_crash(
    project, monkeypatch, timeout
):
    monkeypatch.setenv("PYTHONMALLOC", "debug")  # so that using freed memory always crashes
    project.write(
        "pause.py",
        """
        import threading

        begun, go_on, done = (threading.Event() for _ in range(3))

        class Pause:
            def __str__(self):
                begun.set()
                return str(go_on.wait(30))
        """,
    )
    project.quiz(
        size=3,
        timeout=timeout,
        agent="""
        import pause
        print(pause.Pause(), "after") if number == 1 else pause.begun.wait(30)
        if number == 1: pause.done.set()
        """,
    )
    # The call that timed out is still printing when an ordinary test has come and gone.
    project.write(
        "test_it.py",
        f"""
        import pause, pytest

        @pytest.mark.arena("quiz", min_score=0, max_errors=3)
        def test_first(sample):
            if not {timeout}: pause.go_on.set()

        def test_ordinary(): pass

        @pytest.mark.arena("quiz", num_samples=1)
        def test_last(sample):
            pause.go_on.set()
            assert pause.done.wait(30)
        """,
    )
    assert project.run(target="test_it.py").code == 0


def test_an_agent_that_redirects_its_output_takes_no_other_calls(project):
    project.quiz(
        size=2,
        agent="""
        import contextlib, io, threading
        both, mine = vars(agent).setdefault("both", threading.Barrier(2)), io.StringIO()
        with contextlib.redirect_stdout(mine) if number else contextlib.nullcontext():
            both.wait(30); print("said", number); both.wait(30)
        print("took", repr(mine.getvalue()))
        """,
    )
    assert outputs(project.run_here().folder) == ["said 0\ntook ''\n", "took 'said 1\\n'\n"]


def test_s_shows_prints_while_the_call_lasts_and_keeps_them_too(project):
    project.quiz(
        size=2,
        agent="""
        print(f"said {number}.")
        return right if f"said {number}." in sys.stdout.getvalue() else wrong
        """,
    )
    ran = project.run_here("-s", "-rA")
    assert (ran.code, ran.text.count("said 1.")) == (0, 1)
    assert outputs(ran.folder) == ["said 0.\n", "said 1.\n"]


def test_output_that_was_cut_is_marked_where_it_was_cut(project):
    sizes = [1_000, 2_100, 2_399, 2_401, 50_000]  # lines of ten characters
    project.quiz(size=5, agent=f"for line in range({sizes}[number]): print(f'{{line:09}}')")
    whole, *cut = outputs(project.run_here().folder)
    assert len(whole) == 10_000
    for lines, output in zip(sizes[1:], cut, strict=True):
        head, missing, tail = re.split(r" \[\.\.\. ([\d,]+) characters \.\.\.\] ", output)
        printed = "".join(f"{line:09}\n" for line in range(lines))
        assert printed.startswith(head)
        assert printed[len(head) + int(missing.replace(",", "")) :] == tail
