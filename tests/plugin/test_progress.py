import os
import re
import select
import subprocess
import sys

import pyte
import pytest

from pytest_arena.plugin import live
from tests.project import wait_until

pty = pytest.importorskip("pty")

# The first sample is held until the test lets it go.
AGENT = """
from pytest_arena import report_usage
report_usage(cost=0.5)
while number == 0 and not Path(__file__).with_name("go").exists():
    time.sleep(0.01)
if number == 1:
    raise ConnectionError("down")
return wrong if number == 2 else right
"""
HELD = r"arena: 9 of 10 done, score 0\.778, 1 error, \$4\.50, \d+ s left"


class Terminal:
    """Runs pytest on a real pseudo-terminal, and keeps what its screen shows."""

    def __init__(self, *args):
        self.screen, self.sent = pyte.Screen(80, 200), b""
        self._stream = pyte.ByteStream(self.screen)
        self.fd, theirs = pty.openpty()
        command, env = [sys.executable, "-m", "pytest", *args], os.environ | {"TERM": "xterm"}
        self.process = subprocess.Popen(
            command, stdin=theirs, stdout=theirs, stderr=theirs, env=env
        )

    def shows(self, pattern):
        while select.select([self.fd], [], [], 0)[0]:
            self._stream.feed(data := os.read(self.fd, 65536))
            self.sent += data
        return re.findall(pattern, "\n".join(self.screen.display))

    def end(self):
        wait_until(lambda: self.shows("never") or self.process.poll() is not None)


@pytest.fixture
def terminal():
    started = []
    yield lambda *args: started.append(Terminal(*args)) or started[-1]
    for each in started:
        each.process.kill()
        each.process.wait()


@pytest.mark.slow
@pytest.mark.parametrize("options", [["-v"], ["-n", "2"]], ids=str)
def test_one_line_counts_answers_behind_a_slow_one_and_leaves_no_trace(project, terminal, options):
    project.quiz(agent=AGENT)
    shown = terminal("evalsuites", *options)
    wait_until(lambda: shown.shows(HELD))
    assert len(shown.shows(" done")) == 1

    project.write("go", "")
    shown.end()
    assert shown.shows("8 passed, 1 wrong, 1 error")
    assert not shown.shows(r" done|\d s left")


@pytest.mark.slow
def test_it_gives_way_to_the_debugger(project, terminal):
    project.quiz(
        size=2, num_workers=1, agent="time.sleep(0.6)\nnumber and breakpoint()\nreturn right"
    )
    shown = terminal("evalsuites")
    wait_until(lambda: shown.shows(r"\(Pdb\)"))
    assert b" of 2 done" in shown.sent
    os.write(shown.fd, b"time.sleep(0.6); print(6 * 7)\n")
    wait_until(lambda: shown.shows(r"\n42"))
    assert not shown.shows(" done")


@pytest.mark.parametrize(("options", "is_shown"), [([], True), (["-s"], False)])
def test_without_a_terminal_it_is_plain(project, monkeypatch, capfd, options, is_shown):
    monkeypatch.setattr(live, "PLAIN_SECONDS", 0.02)
    project.quiz(size=2, agent="time.sleep(0.3 * number)\nreturn right")
    project.run_here(*options)
    out = capfd.readouterr().out
    assert ("\narena: 1 of 2 done, score 1.000, 0 errors, cost unknown, " in out) is is_shown
    assert "\x1b" not in out
