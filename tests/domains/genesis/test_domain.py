import ast
import json
import re
import shutil
import subprocess
import sys

import pytest

from pytest_arena.core.errors import Unavailable
from pytest_arena.core.records import Record
from pytest_arena.domain_utils import get_score
from pytest_arena.domains.genesis import Go2Hop, Go2WalkBack, Go2Walking, briefing, lab
from pytest_arena.domains.genesis.profiles import GenesisSettings
from pytest_arena.suites import load_suite
from tests.domains.genesis.stand_in import PATCHES, answer
from tests.project import SHIPPED_SUITES

DOMAINS = [Go2Walking, Go2WalkBack, Go2Hop]
AGENT = """
import json
from pathlib import Path

def agent(inputs):
    environment = Path(inputs.pop("genesis_environment_path"))
    assert "class Go2Env" in environment.read_text()
    assert set(inputs) == {"domain", "task_description", "default_reward_function"}
    with Path("calls.log").open("a") as log:
        print(environment.parent.name, file=log)
    return json.loads(Path("answers.json").read_text())[int(environment.parent.name)]
"""


@pytest.fixture
def kennel(project, stand_in, require):
    require(shutil.which("bwrap"), "bubblewrap")
    patch = f"from pytest_arena.domains.genesis import lab\nvars(lab).update({PATCHES!r})"
    project.write("conftest.py", patch)
    project.write("agent.py", AGENT)
    suite = (SHIPPED_SUITES / "genesis_go2hop.yaml").read_text()
    more = "profile: cpu\nagent: ../agent.py\n"
    project.write("evalsuites/genesis_go2hop.yaml", suite + more)
    return project


@pytest.mark.parametrize(
    ("reply", "outcome", "score", "trained"),
    [
        (answer("learn(0.5)"), "passed", 0.5, True),
        (answer("learn(0.25)"), "wrong", 0.25, True),
        (answer("sys.exit(1)"), "error", 0, True),
        ("def compute_reward(env):\n    return (", "invalid", 0, False),
    ],
    ids=["passed", "wrong", "error", "invalid"],
)
def test_a_trial_scores_its_fitness(stand_in, tmp_path, reply, outcome, score, trained):
    class Agent:
        folder = tmp_path

        def checkpoint(self, name, compute):
            return reply

    domain = Go2Walking(GenesisSettings(unsandboxed=True))
    record = domain.evaluate(next(domain.samples()), Agent())
    assert (record.outcome, record.score, record.prediction) == (outcome, score, reply)
    assert bool(list(tmp_path.glob("*.log"))) == trained
    assert domain.highlights(domain.summarize([record])) == [domain.source().note]


@pytest.mark.engine
def test_a_staged_run_is_resumed_gated_read_and_compared(kennel, stand_in, arena):
    good, poor = answer("learn(0.75)"), answer("learn(0.25)")
    kennel.write("answers.json", json.dumps([good, poor, "No idea.", good, good, poor]))
    (stand_in / "broken-score").touch()
    folder = kennel.path / "gen_1/genesis_go2hop_eval"
    staged = kennel.run("--arena-staged", "--arena-min-score=0")
    assert staged.cases == {
        "trial[0]": "error",
        "trial[1]": "error",
        "trial[2]": "failure",
        "gate": "failure",
    }
    assert staged.report["staged"]["fraction"] == 0.5
    assert kennel.take_calls() == [0, 1, 2]

    (stand_in / "broken-score").unlink()
    ran = kennel.run("--arena-min-score=0.4", resume=staged)
    assert kennel.take_calls() == [3, 4, 5], "paid reward code was asked for again"
    assert ran.code == 0
    assert ran.report["counts"] == {"passed": 3, "wrong": 2, "invalid": 1, "error": 0, "not_run": 0}
    assert ran.report["environments"]["go2hop"]["episodes_played"] == [40, 40, 0, 40, 40, 40]
    assert ran.report["profiles"] == [
        {"name": "cpu", "robots": 64, "iterations": 101, "device": "cpu"}
    ]
    assert ran.report["dataset"]["note"] in (ran.folder / "summary.md").read_text()
    assert "fitness 0.250, short of 0.5; 3 of 40 windows ended in a fall" in ran.text
    assert (ran.folder / "samples/0/reward.py").read_text() == good

    same = json.loads(arena("compare", ran.folder, ran.folder / "report.json", "--json").output)
    assert (same["delta"], same["paired"]) == (0, 6)
    folder.parent.mkdir()
    ran.folder.rename(folder)
    assert get_score("genesis_go2hop", kennel.path, 1) == pytest.approx(2.75 / 6)


def test_the_standard_error_is_not_the_deviation():
    domain = Go2Walking(GenesisSettings())
    report = domain.summarize([Record(outcome="wrong", score=s) for s in (0.2, 0.2, 0.8, 0.8)])
    assert report["average_fitness"] == pytest.approx(0.5)
    assert report["standard_error"] == pytest.approx(0.3 / 3**0.5)
    assert domain.summarize([Record(outcome="error")])["standard_error"] == 0
    assert domain.summarize([])["environments"] == {}


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(lab, "find_spec", lambda name: name == "torch")
    fix = "needs genesis-world, rsl-rl-lib. Run: pip install 'pytest-arena[genesis]'"
    with pytest.raises(Unavailable, match=re.escape(fix)):
        list(Go2Hop(GenesisSettings()).samples())


@pytest.mark.parametrize("cls", DOMAINS)
def test_a_shipped_suite_trains_only_when_given_an_agent(cls):
    domain = load_suite(SHIPPED_SUITES / f"{cls.name}.yaml", {}).domain
    assert type(domain) is cls
    assert (domain.baseline(), domain.settings.agent, domain.settings.model) == (None, None, None)


def test_the_inputs_are_the_same_on_every_machine_and_differ_by_task(stand_in):
    def fingerprints(cls, **settings):
        domain = cls(GenesisSettings(unsandboxed=True, **settings))
        samples = list(domain.samples())
        assert set(samples[0].inputs) == {"task_description", "default_reward_function"}
        return tuple(sample.fingerprint() for sample in samples)

    assert fingerprints(Go2Hop, profile="full") == fingerprints(Go2Hop, profile="cpu")
    assert len({fingerprints(cls) for cls in DOMAINS}) == 3


def test_the_model_is_told_of_every_tensor_but_of_no_path(stand_in):
    class Echo:
        def write(self, instructions, question):
            return question

    domain = Go2WalkBack(GenesisSettings(unsandboxed=True))
    inputs = {**next(domain.samples()).inputs, "genesis_environment_path": "/home/me"}
    question = domain.consult(Echo(), inputs)
    offered = re.search(r"REWARD_TENSORS = (\(.*?\))", briefing.ENVIRONMENT.read_text(), re.DOTALL)
    assert [name for name in ast.literal_eval(offered[1]) if name not in question] == []
    assert "from -0.8 to -0.2 m/s" in question
    assert "/home/me" not in question


def test_importing_the_domains_loads_no_engine():
    code = "import sys, pytest_arena.domains.genesis; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "pytest_arena.domains.genesis.lab" in loaded.split()
    assert not {"torch", "genesis", "numpy", "filelock"} & set(loaded.split())
