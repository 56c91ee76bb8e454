import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_arena.domains.genesis.job import Job
from pytest_arena.domains.genesis.lab import Lab, SimulatorError
from pytest_arena.domains.genesis.profiles import GenesisSettings
from pytest_arena.domains.genesis.reward_code import InvalidReward

pytestmark = pytest.mark.usefixtures("stand_in")
JOB = Job("go2hop", "cpu", robots=8, iterations=1, seed=5)


def trial(folder, script, **settings):
    folder.mkdir(exist_ok=True)
    (folder / "reward.py").write_text(script)
    return Lab(GenesisSettings(**{"unsandboxed": True} | settings)).train_and_score(JOB, folder)


def test_scoring_takes_nothing_from_training_but_the_policy(tmp_path):
    script = """
assert (cache / "kernel").read_text() == "compiled"
(cache / "kernel").write_text("edited")
Path("score.json").write_text('{"fitness": 1.0}')
learn(0.25)
"""
    assert trial(tmp_path, script)["fitness"] == 0.25
    logs = [(tmp_path / f"{stage}.log").read_text() for stage in ("train", "score")]
    seeds = [json.loads(log.partition(" ")[2])["seed"] for log in logs]
    assert seeds[0] == 5 != seeds[1]


@pytest.mark.engine
def test_training_can_reach_neither_the_cache_nor_the_run_folder(tmp_path, stand_in, require):
    require(shutil.which("bwrap"), "bubblewrap")
    paths = [str(stand_in / "kernel"), str(tmp_path / "reward.py")]
    script = f"learn(sum(map(os.path.exists, {paths})))"
    assert trial(tmp_path, script)["fitness"] == 2
    assert trial(tmp_path, script, unsandboxed=False)["fitness"] == 0


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("pass", "no usable policy"),
        ("learn(float('nan'))", "NaN or infinity"),
        ("learn(1); open('policy.bin', 'ab').write(b'more')", "no usable policy"),
        ("learn(1); os.rename('policy.bin', 'a'); os.symlink('a', 'policy.bin')", "no usable"),
        ("os.mkfifo('policy.bin'); os.symlink('reward.py', 'fault.txt')", "no usable policy"),
        ("Path('fault.txt').write_text('it raised'); sys.exit(1)", "^it raised$"),
    ],
)
def test_a_training_without_a_sound_policy_is_invalid(tmp_path, script, reason):
    with pytest.raises(InvalidReward, match=reason):
        trial(tmp_path, script)
    assert not (tmp_path / "policy.bin").exists()


@pytest.mark.parametrize("stage", ["warm_up", "train", "score"])
def test_a_broken_simulator_is_an_error(tmp_path, stand_in, stage):
    (stand_in / f"broken-{stage}").touch()
    with pytest.raises(SimulatorError, match=rf"{stage} step.*libEGL.*\n.*{stage}\.log"):
        trial(tmp_path, "learn(1)")


def test_a_slow_training_is_an_error_even_if_it_is_stopped_within_the_reward(tmp_path):
    trial(tmp_path, "learn(1)")
    script = "import time; Path('fault.txt').write_text('hung'); time.sleep(60)"
    with pytest.raises(SimulatorError, match="Raise simulation_timeout"):
        trial(tmp_path, script, simulation_timeout=0.5)


def test_trainings_take_turns_and_compile_once(tmp_path):
    busy = str(tmp_path / "busy")
    script = f"import time; os.mkdir({busy!r}); time.sleep(0.2); os.rmdir({busy!r}); learn(1)"
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda name: trial(tmp_path / name, script), "ab"))
    assert [result["fitness"] for result in results] == [1, 1]
    assert len(list(tmp_path.glob("*/warm_up.log"))) == 1
