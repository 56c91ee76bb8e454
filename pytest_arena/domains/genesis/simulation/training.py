"""PPO with the agent's reward function. Nothing that this process leaves behind is trusted."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

from pytest_arena.core.records import Json
from pytest_arena.domains.genesis import policy
from pytest_arena.domains.genesis.job import POLICY, STEPS_PER_ITERATION, Job
from pytest_arena.domains.genesis.simulation.reward import RewardFunction


def train(job: Job) -> None:
    reward = RewardFunction()  # first, so that code which fails to load costs no scene
    from pytest_arena.domains.genesis.simulation.environment import EPISODE_STEPS, Go2Env

    env = Go2Env(job)
    env.episode_length_buf.random_(EPISODE_STEPS)  # or all robots would restart together
    rewarded = _RewardedEnv(env, reward)
    runner = OnPolicyRunner(rewarded, _configuration(), device=str(env.device))
    runner.iteration_callbacks.append(lambda _, iteration, *__: rewarded.log(iteration))
    runner.learn(job.iterations)
    numbers = torch.nn.utils.parameters_to_vector(runner.alg.get_policy().mlp.parameters())
    Path(POLICY).write_bytes(policy.encode(numbers.tolist()))


def _configuration() -> Json:
    network = {"class_name": "MLPModel", "hidden_dims": policy.WIDTHS[1:-1], "activation": "elu"}
    noise = {"class_name": "GaussianDistribution", "init_std": 1.0}
    return {
        "num_steps_per_env": STEPS_PER_ITERATION,
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "actor": network | {"distribution_cfg": noise},
        "critic": network,
        # These are rsl_rl's defaults, pinned because scores depend on them.
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": 5,
            "num_mini_batches": 4,
            "clip_param": 0.2,
            "gamma": 0.99,
            "lam": 0.95,
            "entropy_coef": 0.01,
            "learning_rate": 0.001,
            "schedule": "adaptive",
            "desired_kl": 0.01,
        },
    }


class _RewardedEnv:
    """The environment and the reward function together, as rsl_rl's `VecEnv`."""

    def __init__(self, env: Any, reward: RewardFunction) -> None:
        self._env, self._reward = env, reward
        self.num_envs, self.device, self.num_actions = env.num_envs, env.device, policy.WIDTHS[-1]
        self.cfg: Json = {}
        self._sums: Json = defaultdict(float)

    def get_observations(self) -> Any:
        return TensorDict({"policy": self._env.observe()}, batch_size=[self.num_envs])

    def step(self, actions: Any) -> tuple[Any, Any, Any, Json]:
        env = self._env
        env.step(actions)
        total, components = self._reward(env.state())
        means = {"fitness": env.fitness.mean(), "falls/s": env.fallen.float().mean() / env.dt}
        means |= {"reward": total.mean()} | {f"[{name}]": v for name, v in components.items()}
        for name, value in means.items():
            self._sums[name] += value
        extras = {"time_outs": env.reset_buf & ~env.fallen}
        return self.get_observations(), total * env.dt, env.reset_buf, extras

    def log(self, iteration: int) -> None:
        means = (f"{k} {float(v) / STEPS_PER_ITERATION:.3g}" for k, v in self._sums.items())
        print(f"iteration {iteration + 1}:", ", ".join(means), flush=True)
        self._sums.clear()
