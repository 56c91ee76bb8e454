"""Measuring a policy's fitness. No reward code is ever loaded in this process."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import torch

from pytest_arena.core.files import write_json
from pytest_arena.domains.genesis import policy
from pytest_arena.domains.genesis.job import POLICY, SCORE, Job
from pytest_arena.domains.genesis.simulation.environment import EPISODE_STEPS, WINDOW_STEPS, Go2Env


def score(job: Job) -> None:
    env = Go2Env(job)
    actor = _load_actor(Path(POLICY)).to(env.device)
    running = torch.zeros(env.num_envs, device=env.device)
    total, windows, falls = 0.0, 0, 0
    with torch.inference_mode():
        for _ in range(EPISODE_STEPS):
            # Finite weights can still overflow, and that must not look like a broken simulator.
            env.step(actor(env.observe()).nan_to_num())
            running += env.fitness / WINDOW_STEPS
            total += float(running[env.window_ended].sum())
            running[env.window_ended] = 0.0
            windows += int(env.window_ended.sum())
            falls += int(env.fallen.sum())
    write_json(Path(SCORE), {"fitness": total / windows, "windows": windows, "falls": falls})


def warm_up(job: Job) -> None:
    """Have Genesis compile its kernels, by flailing until robots have fallen and restarted."""
    env = Go2Env(job)
    with torch.inference_mode():
        for _ in range(50):
            env.step(3 * torch.randn_like(env.actions))


def _load_actor(path: Path) -> Any:
    layers = []
    for inputs, outputs in pairwise(policy.WIDTHS):
        layers += [torch.nn.Linear(inputs, outputs), torch.nn.ELU()]
    actor = torch.nn.Sequential(*layers[:-1])
    numbers = torch.tensor(policy.decode(path.read_bytes()))
    torch.nn.utils.vector_to_parameters(numbers, actor.parameters())
    return actor
