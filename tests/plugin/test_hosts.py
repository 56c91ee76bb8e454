"""Workers behind execnet's socket server, each in a folder of its own."""

import shutil
import subprocess
import sys

import pytest

from tests.project import without_timings

SERVER = """
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

socketserver.debug = 0
execmodel = socketserver.execmodel = get_execmodel("thread")
listener = socketserver.bind_and_listen("127.0.0.1:0", execmodel)
print(listener.getsockname()[1], flush=True)
socketserver.startserver(listener, loop=False)
"""


@pytest.fixture
def start_host(project, tmp_path):
    servers = []

    def start(name):
        folder = shutil.copytree(project.path, tmp_path / name)
        server = subprocess.Popen(
            [sys.executable, "-c", SERVER], cwd=folder, stdout=subprocess.PIPE
        )
        servers.append(server)
        return folder, f"--tx=socket=127.0.0.1:{int(server.stdout.readline())}//chdir={folder}"

    yield start
    for server in servers:
        server.kill()
        server.communicate()


@pytest.mark.slow
def test_hosts_that_share_no_disk_give_the_same_report(project, start_host):
    project.quiz(size=40, agent="time.sleep(0.05); return wrong if number % 3 else right")
    (north, to_north), (south, to_south) = start_host("north"), start_host("south")
    spread = project.run_here("--dist=load", to_north, to_south)
    calls = [(host / "calls.log").read_text().split() for host in (north, south)]
    assert all(calls)
    assert sorted(map(int, calls[0] + calls[1])) == list(range(40))
    assert project.take_calls() == []
    assert not (north / "outputs").exists()
    local = project.run_here("--num_workers", 40)
    assert without_timings(spread.report) == without_timings(local.report)
    assert spread.cases == local.cases


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("quiz.csv", "3 no", "3 yes", "data"),
        ("agent.py", "return right", "return wrong", "agent's code"),
    ],
)
def test_a_host_that_differs_is_refused(project, start_host, file, old, new, named):
    project.quiz()
    host, to_host = start_host("odd")
    (host / file).write_text((host / file).read_text().replace(old, new))
    ran = project.run_here("--dist=load", "--tx=popen", to_host)
    assert ran.code == 4
    assert (
        f"is refused, because this differs from the controller's: the {named} of quiz" in ran.text
    )
    assert (project.take_calls(), ran.folder.exists()) == ([], False)
