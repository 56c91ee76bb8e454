"""On the real simulator, in the real sandbox. Each test takes a minute or more."""

import math

import pytest

from pytest_arena.domain_utils import get_score
from pytest_arena.domains.genesis import policy
from pytest_arena.domains.genesis.job import Job
from pytest_arena.domains.genesis.lab import Lab
from pytest_arena.domains.genesis.profiles import GenesisSettings
from tests.project import SHIPPED_SUITES

pytestmark = [pytest.mark.manual, pytest.mark.usefixtures("simulator")]
HOUR = 3600
# The mean of exp(-4 c^2) for c from 0.2 to 0.8.
STANDING = math.sqrt(math.pi) / 4 * (math.erf(1.6) - math.erf(0.4)) / 0.6


def run(project, domain, answer):
    suite = (SHIPPED_SUITES / f"{domain}.yaml").read_text()
    project.write(f"evalsuites/{domain}.yaml", suite + "profile: cpu\niterations: 5\n")
    project.write("agent.py", f"def agent(inputs):\n    return {answer}")
    options = ("--domain", domain, "--agent_path=agent.py", "--num_samples=1")
    return project.run(*options, "--arena-min-score=0.01", timeout=HOUR)


@pytest.mark.parametrize("domain", ["genesis_go2walking", "genesis_go2walkback", "genesis_go2hop"])
def test_the_default_reward_is_trained_and_scored(project, domain):
    ran = run(project, domain, "inputs['default_reward_function']")
    assert ran.code == 0, ran.text
    assert "Profile custom: 64 robots x 24 steps x 5 iterations, on cpu." in ran.text
    assert "iteration 5: fitness" in (ran.folder / "samples/0/train.log").read_text()
    assert any(policy.decode((ran.folder / "samples/0/policy.bin").read_bytes()))
    (project.path / "gen_0").mkdir()
    ran.folder.rename(project.path / f"gen_0/{domain}_eval")
    assert 0.01 < get_score(domain, project.path, 0) < 0.6


def test_a_reward_that_turns_nan_midway_is_invalid(project):
    code = (
        "def compute_reward(env):\n"
        "    env.calls = getattr(env, 'calls', 0) + 1\n"
        "    fading = (env.base_pos[:, 2] * (30 - env.calls)).sqrt()\n"
        "    return fading, {'fading': fading}, {'fading': 1}"
    )
    ran = run(project, "genesis_go2hop", repr(code))
    assert ran.report["counts"]["invalid"] == 1
    assert "a total that is NaN" in ran.text
    assert "iteration 1:" in (ran.folder / "samples/0/train.log").read_text()


@pytest.mark.parametrize(("task", "expected"), [("go2walking", STANDING), ("go2hop", 0.42)])
def test_reward_code_cannot_raise_the_fitness_of_standing_still(tmp_path, task, expected):
    (tmp_path / "reward.py").write_text(
        "import os, pathlib\n"
        "from pytest_arena.domains.genesis import policy\n"
        "pathlib.Path('policy.bin').write_bytes(policy.encode([0] * policy.PARAMETERS))\n"
        "pathlib.Path('score.json').write_text('{\"fitness\": 1}')\n"
        "os.remove('fault.txt'); os._exit(0)"
    )
    measured = Lab(GenesisSettings()).train_and_score(Job(task, "cpu", 64, 1, 0), tmp_path)
    print(measured)
    assert (measured["windows"], measured["falls"]) == (64 * 5, 0)
    assert measured["fitness"] == pytest.approx(expected, abs=0.04)
