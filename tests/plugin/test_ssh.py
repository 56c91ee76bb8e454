"""Workers behind a real sshd, which listens on loopback and knows only keys made for the test."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_arena.store.journal import read_journal
from tests.project import Ran, wait_until
from tests.trial.exam import POLITE, Exam

pytestmark = pytest.mark.engine
SSHD = "/usr/sbin/sshd"
SERVER = """
ListenAddress 127.0.0.1:{port}
HostKey {home}/host
AuthorizedKeysFile {home}/user.pub
AuthenticationMethods publickey
DisableForwarding yes
PermitUserRC no
PidFile none
StrictModes no
SetEnv {environment}
"""
CLIENT = """
Host north south
    HostName 127.0.0.1
    Port {port}
    IdentityFile {home}/user
    IdentitiesOnly yes
    IdentityAgent none
    UserKnownHostsFile {home}/known_hosts
    GlobalKnownHostsFile none
    BatchMode yes
"""
#: The later calls wait until the test has cut the connection.
AGENT = """
while number >= {answered} and not Path({cut!r}).exists():
    time.sleep(0.02)
return wrong if number % 4 == 0 else right + " please"
"""
#: By then, north has all the calls that may be in flight.
SOUTH_COMES_LATE = """
import time
from pathlib import Path

import pytest

@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop():
    log = Path("../north/calls.log")
    while Path.cwd().name == "south" and not (log.exists() and len(log.read_text().split()) > 3):
        time.sleep(0.02)
    Path("has_come").touch()
"""
SCORERS = {"right": "contains", "polite": POLITE}


@pytest.fixture
def ssh_config(project, tmp_path, require):
    require(Path(SSHD).exists() and shutil.which("ssh"), "openssh-server")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # root's sshd needs it, and its service makes it
    (home := tmp_path / "ssh").mkdir()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-ted25519", "-N", "", "-f", home / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    passed_on = {"PYTHONPATH", "PYTEST_PLUGINS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD"}
    environment = " ".join(f'"{name}={os.environ[name]}"' for name in passed_on & set(os.environ))
    (home / "server").write_text(SERVER.format(port=port, home=home, environment=environment))
    (home / "client").write_text(CLIENT.format(port=port, home=home))
    (home / "known_hosts").write_text(f"[127.0.0.1]:{port} {(home / 'host.pub').read_text()}")
    log = home / "log"
    with subprocess.Popen([SSHD, "-D", "-f", home / "server", "-E", log]) as server:
        try:
            wait_until(lambda: server.poll() or (log.exists() and "listening" in log.read_text()))
            assert server.poll() is None, log.read_text()
            yield home / "client"
        finally:
            server.terminate()


def logged(host):
    """The samples that were asked there. The judge logs 100 plus their number."""
    log = host / "calls.log"
    return list(map(int, log.read_text().split())) if log.exists() else []


class Spread:
    """A run on the hosts south and north."""

    def __init__(self, project, ssh_config, home, answered):
        self.project, self.released = project, home / "released"
        agent = AGENT.format(answered=answered, cut=str(self.released))
        Exam(project).set(SCORERS, agent, size=24, judge={"agent": "../judge.py"}, min_score=0.7)
        self.hosts = [shutil.copytree(project.path, home / name) for name in ("south", "north")]
        self.ran = Ran(None, project.path / "outputs/spread", project.path / "spread.xml")
        options = ["--dist=load", "--num_workers=4", "--run_id=spread", "--junitxml=spread.xml"]
        options += [
            f"--tx=ssh={host.name}//ssh_config={ssh_config}//python={sys.executable}//chdir={host}"
            for host in self.hosts
        ]
        self.process = subprocess.Popen([sys.executable, "-m", "pytest", "evalsuites", *options])

    def asked(self):
        return [number for host in self.hosts for number in logged(host)]

    def finished(self):
        journal = self.ran.folder / "journal.jsonl"
        return len(read_journal(journal).records) if journal.exists() else 0

    def is_stalled(self, answered):
        assert self.process.poll() is None
        return (self.finished(), sum(n < 100 for n in self.asked())) == (answered, answered + 4)

    def cut(self, host):
        """End the ssh process that this run started for a host."""
        listings = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        children = [Path("/proc", c) for listing in listings for c in listing.read_text().split()]
        (client,) = (c for c in children if host in (c / "cmdline").read_text().split("\0"))
        os.kill(int(client.name), signal.SIGKILL)

    def end(self):
        self.released.touch()
        return self.process.wait(60)

    def assert_whole(self):
        assert self.project.take_calls() == []
        local = self.project.run_here()
        for key in ("complete", "counts", "metrics", "gate", "question_ids_failed"):
            assert self.ran.report[key] == local.report[key]
        assert self.ran.cases == local.cases


@pytest.fixture
def spread(project, ssh_config, tmp_path):
    """Start a run, and wait until so many samples are answered and four more are in flight."""
    runs = []

    def start(answered):
        runs.append(run := Spread(project, ssh_config, tmp_path, answered))
        wait_until(lambda: run.is_stalled(answered))
        return run

    yield start
    for run in runs:
        run.released.touch()
        run.process.kill()
        run.process.wait()


def test_a_host_that_is_cut_off_amid_its_calls_loses_no_answer(spread, ssh_config, capfd):
    run = spread(answered=8)
    busiest = max(run.hosts, key=lambda host: sum(8 <= n < 100 for n in logged(host)))
    ssh_config.write_text(f"Host {busiest.name}\nPubkeyAuthentication no{ssh_config.read_text()}")
    run.cut(busiest.name)
    assert run.end() == 0
    assert f"{busiest.name} cannot be reached" in capfd.readouterr().out
    calls = run.asked()
    assert [calls.count(number) for number in (*range(8), *range(100, 108))] == [1] * 16
    assert 24 < sum(number < 100 for number in calls) <= 24 + 4
    run.assert_whole()


def test_a_host_that_is_cut_off_between_calls_fails_no_item(project, spread):
    project.write("conftest.py", SOUTH_COMES_LATE)
    run = spread(answered=0)
    wait_until((run.hosts[0] / "has_come").exists)
    run.cut("south")
    assert run.end() == 0
    assert sorted(run.asked()) == [*range(24), *range(100, 124)]
    run.assert_whole()


def test_with_every_host_gone_the_run_stops_and_can_be_resumed(project, spread, ssh_config):
    run = spread(answered=8)
    ssh_config.with_name("user.pub").write_text("")
    run.cut("south")
    run.cut("north")
    assert run.process.wait(60) == 2
    assert run.ran.report["stopped"] == "no host can be reached"
    run.end()
    assert project.run_here(resume=run.ran).code == 0
    assert project.take_calls() == [*range(8, 24), *range(108, 124)]
