"""A trial: ask for a reward function, train with it, and score the policy."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import inf, sqrt
from statistics import stdev
from typing import ClassVar

from pytest_arena.core.files import write_text
from pytest_arena.core.protocols import Agent, Inputs, Model
from pytest_arena.core.records import Json, Record, Sample
from pytest_arena.domains.base import Domain, Source, render_inputs
from pytest_arena.domains.facts import Facts
from pytest_arena.domains.genesis import briefing, tasks
from pytest_arena.domains.genesis.job import REWARD, SEED_LIMIT, Job
from pytest_arena.domains.genesis.lab import Lab, SimulatorError, require_simulator
from pytest_arena.domains.genesis.profiles import GenesisSettings, Profile
from pytest_arena.domains.genesis.reward_code import InvalidReward, find_reward_code
from pytest_arena.stats.intervals import mean

_TRIALS = 6
_PATH_INPUT = "genesis_environment_path"


class Go2Domain(Domain):
    task: ClassVar[tasks.Task]
    settings: GenesisSettings

    facts = Facts(score_key="average_fitness", staged_samples=3, staged_fraction=3 / _TRIALS)
    settings_class = GenesisSettings
    item_noun = "trial"
    replay_safe = True
    single_process = True
    result_settings = ("training_size", "pass_fitness", "seed")

    @cached_property
    def lab(self) -> Lab:
        require_simulator(self.name)
        return Lab(self.settings)

    def samples(self) -> Iterator[Sample]:
        _ = self.lab  # raises if the simulator or the sandbox is missing, before an agent is paid
        inputs = {
            "task_description": briefing.describe(self.task),
            "default_reward_function": briefing.default_reward(self.task),
        }
        for number in map(str, range(_TRIALS)):
            row = {"trial": number, "task": self.task.name}
            yield Sample(id=number, inputs=inputs, row=row, group=self.task.name)

    def source(self) -> Source:
        return Source(note=str(self.settings.resolve()))

    def consult(self, model: Model, inputs: Inputs) -> str:
        readable = {name: value for name, value in inputs.items() if name != _PATH_INPUT}
        return model.write(briefing.INSTRUCTIONS, render_inputs(readable))

    def evaluate(self, sample: Sample, agent: Agent) -> Record:
        answer = agent.checkpoint("answer", lambda: _ask(agent, sample))
        profile = self.settings.resolve()
        seed = (self.settings.seed * _TRIALS + int(sample.id)) % SEED_LIMIT
        job = Job(self.task.name, profile.device, profile.robots, profile.iterations, seed)
        details = {"profile": profile._asdict(), "seed": seed}
        try:
            write_text(agent.folder / REWARD, find_reward_code(answer))
            measured = self.lab.train_and_score(job, agent.folder)
        except InvalidReward as fault:
            return Record(outcome="invalid", prediction=answer, message=str(fault), details=details)
        except SimulatorError as fault:
            return Record(outcome="error", prediction=answer, message=str(fault), details=details)
        fitness, needed = measured["fitness"], self.settings.pass_fitness
        shortfall = (
            f"fitness {fitness:.3f}, short of {needed:g}; "
            f"{measured['falls']:,} of {measured['windows']:,} windows ended in a fall"
        )
        return Record(
            outcome="passed" if fitness >= needed else "wrong",
            score=fitness,
            prediction=answer,
            message="" if fitness >= needed else shortfall,
            details=measured | details,
        )

    def summarize(self, records: Sequence[Record]) -> Json:
        scores = [record.score for record in records]
        figures = {
            "average_fitness": mean(scores),
            "standard_error": stdev(scores) / sqrt(len(scores)) if len(scores) > 1 else 0.0,
        }
        details = [record.details or {} for record in records]
        played = {"episodes_played": [found.get("windows", 0) for found in details]}
        # From the records, since a report may be rebuilt on a machine with another profile.
        profiles = dict.fromkeys(Profile(**found["profile"]) for found in details if found)
        return figures | {
            "environments": {self.task.name: figures | played} if records else {},
            "profiles": [profile._asdict() for profile in profiles],
        }

    def ignored_settings(self) -> set[str]:
        return super().ignored_settings() - {"seed", "unsandboxed"}

    def highlights(self, report: Json) -> list[str]:
        return [str(Profile(**profile)) for profile in report["profiles"]]


def _ask(agent: Agent, sample: Sample) -> str:
    # A copy, so that an agent which edits files does not edit the scoring.
    copy = agent.folder.absolute() / briefing.ENVIRONMENT.name
    write_text(copy, briefing.ENVIRONMENT.read_text(encoding="utf-8"))
    return agent({**sample.inputs, _PATH_INPUT: str(copy)})


class Go2Walking(Go2Domain):
    name = "genesis_go2walking"
    description = "Write the reward function that teaches a simulated robot dog to walk."
    task = tasks.WALKING


class Go2WalkBack(Go2Domain):
    name = "genesis_go2walkback"
    description = "Write the reward function that teaches a simulated robot dog to walk backward."
    task = tasks.WALK_BACK


class Go2Hop(Go2Domain):
    name = "genesis_go2hop"
    description = "Write the reward function that teaches a simulated robot dog to jump."
    task = tasks.HOP
    max_score = inf  # its fitness is a height in metres, not a share
