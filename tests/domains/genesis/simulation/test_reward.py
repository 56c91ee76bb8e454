"""These need torch, but no scene."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.manual, pytest.mark.usefixtures("simulator")]
SOURCE = "import torch\n\ndef compute_reward(env):\n    z = env.base_pos[:, 2]\n    {}\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    import torch

    from pytest_arena.domains.genesis.simulation.reward import RewardFunction

    def load(source):
        Path("reward.py").write_text(source)
        function = RewardFunction()
        return lambda: function({"base_pos": torch.ones(4, 3), "num_envs": 4, "device": "cpu"})

    monkeypatch.chdir(tmp_path)
    return load


def test_a_function_keeps_its_own_state_between_steps(load):
    call = load(
        SOURCE.format("env.n = getattr(env, 'n', 0) + 1; return z * env.n, {'z': z > 0}, {}")
    )
    call()
    total, components = call()
    assert (total.tolist(), components) == ([2, 2, 2, 2], {"z": 1})
    assert not Path("fault.txt").exists()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return z", "returned a tensor of shape (4,), not (total, components, scales)"),
        ("return z, {}", "returned a tuple of 2"),
        ("return 1.0, {}, {}", "the total as float, not as a tensor of shape (4,)"),
        ("return z[:, None], {}, {}", "the total as a tensor of shape (4, 1)"),
        ("return z, [z], {}", "components as a list of 1, not as a dict"),
        ("return z, {'a': z.sum()}, {}", "the component 'a' as a tensor of shape ()"),
        ("return z, {}, None", "scales as NoneType"),
        ("return (-z).log(), {'a': z, 'b': (-z).log()}, {}", "as is the component 'b'"),
        ("return z * 1e30, {}, {}", "beyond 1e+09"),
        ("return env.feet, {}, {}", "'feet'\nreward.py, line 5: return env.feet"),
        ("raise SystemExit(0)", "raised SystemExit"),
        ("return z, {}, {}\nimport no_such_module", "raised ModuleNotFoundError"),
    ],
)
def test_a_fault_leaves_its_reason(load, body, reason):
    with pytest.raises((Exception, SystemExit)):
        load(SOURCE.format(body))()
    assert reason in Path("fault.txt").read_text()


@pytest.mark.parametrize("code", ["import os; os._exit(0)", "while True: pass"])
def test_a_crash_or_a_hang_leaves_a_reason_too(tmp_path, code):
    (tmp_path / "reward.py").write_text(code)
    program = (
        "from pytest_arena.domains.genesis.simulation import reward\n"
        "reward._MAX_SECONDS = 1; reward.RewardFunction()"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, timeout=300)
    assert "ended its process, or ran for over 1 s" in (tmp_path / "fault.txt").read_text()
