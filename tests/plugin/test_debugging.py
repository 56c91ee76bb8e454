"""Debugging an agent, as a pytest user expects it."""

import re
import sys

import pytest

from pytest_arena.store.opening import open_run

MARKED = "import pytest\n@pytest.mark.arena('quiz')\ndef test_it(prediction): pass"


def typing(project, keys, *arguments):
    command = (sys.executable, "-m", "pytest", *arguments)
    return project.pytester.run(*command, stdin=keys.encode(), timeout=60)


def shown(result):
    """What was printed at a prompt, between pytest's own marks of progress."""
    return sorted(re.findall(r"\(Pdb\) [^(]*?\b(424\d)(?=[^(]*\(Pdb\))", str(result.stdout)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "first_line"),
    [
        (["evalsuites"], ""),
        (["evalsuites", "-s", "--arena-timeout=30"], ""),
        (["evalsuites"], "await asyncio.sleep(0)"),
        (["test_it.py"], ""),
    ],
    ids=["plain", "-s and a timeout", "async", "marked"],
)
def test_a_breakpoint_gives_each_call_the_debugger_in_turn(project, arguments, first_line):
    project.quiz(size=3, agent=f"{first_line}\nmine = 4240 + number\nbreakpoint()\nreturn right")
    project.write("test_it.py", MARKED)
    result = typing(project, "p mine\ncontinue\n" * 3, *arguments)
    assert (result.ret, shown(result)) == (0, ["4240", "4241", "4242"])


def test_quitting_the_debugger_ends_the_run_and_blames_no_sample(project):
    project.quiz(num_workers=1, agent="if number == 2: breakpoint()\nreturn right")
    result = typing(project, "quit\ny\n", "evalsuites")
    assert (result.ret != 0, project.take_calls()) == (True, [0, 1, 2])
    result.stdout.fnmatch_lines(["samples*2 passed, 8 not run"])


@pytest.mark.slow
@pytest.mark.parametrize("target", ["evalsuites", "test_it.py"])
def test_pdb_opens_in_the_agents_frame(project, target):
    project.quiz(size=2, agent="mine = 4240 + number\nreturn right if number else 1 / 0")
    project.write("test_it.py", MARKED)
    result = typing(project, "p mine\ncontinue\n", target, "--pdb")
    assert (result.ret, shown(result)) == (1, ["4240"])


def test_tracebacks_keep_causes_and_groups_however_long_the_message(project):
    project.quiz(
        size=3,
        agent="""
        try:
            {}["the " + "cause"]
        except KeyError as error:
            if number == 0: raise RuntimeError("x" * 100_000) from error
            if number == 1: raise RuntimeError("while handling it")
            caught = error
        raise ExceptionGroup("both", [ValueError("one"), ExceptionGroup("inner", [caught])])
        """,
    )
    ran = project.run_here()
    messages = [record.message for record in open_run(ran.folder).results()]
    links = ["direct cause", "During handling", "ValueError: one"]
    for message, link in zip(messages, links, strict=True):
        assert link in message
        assert "KeyError: 'the cause'" in message
        assert 'File "agent.py"' in message
        assert "pytest_arena" not in message
    assert ran.text.count("KeyError: 'the cause'") >= 3


@pytest.mark.slow
def test_a_call_that_breaks_just_as_another_continues_has_the_terminal(project):
    """For that moment pytest has turned its capture on again."""
    project.write(
        "moments.py", "import threading\nleft, came = threading.Event(), threading.Event()"
    )
    project.write(
        "conftest.py",
        """
        import moments, pytest

        @pytest.hookimpl(tryfirst=True)
        def pytest_leave_pdb():
            moments.left.set()
            assert moments.came.wait(30)

        @pytest.hookimpl(tryfirst=True)
        def pytest_enter_pdb():
            if moments.left.is_set(): moments.came.set()
        """,
    )
    project.quiz(
        size=2,
        agent="import moments\nif number: moments.left.wait(30)\nbreakpoint()\nreturn right",
    )
    result = typing(project, "p 4240 + number\ncontinue\n" * 2, "evalsuites")
    assert (result.ret, shown(result)) == (0, ["4240", "4241"])
