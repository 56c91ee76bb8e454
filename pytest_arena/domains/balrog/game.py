"""The domain that every game shares: seeded episodes, played one action a call."""

import random
from abc import abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.protocols import Agent, Inputs, Model
from pytest_arena.core.records import Json, Record, Sample
from pytest_arena.core.settings import Settings, setting
from pytest_arena.core.text import did_you_mean, first_few, one_line
from pytest_arena.domains.balrog import scoring
from pytest_arena.domains.balrog.episode import View, run_episode
from pytest_arena.domains.base import Domain
from pytest_arena.domains.facts import Facts


@dataclass(frozen=True, kw_only=True)
class GameSettings(Settings):
    tasks: tuple[str, ...] = setting((), "Play only these tasks. Default: all of the game's.")
    max_steps: int | None = setting(
        None, "End every episode after this many steps. Default: each task's own limit.", minimum=1
    )
    history: int = setting(4, "How many earlier steps the built-in LLM agent is shown.", minimum=0)


class Game(Domain):
    """A game that is played in text. Set `tasks` and `default_action`, and write `play`."""

    #: Each task's name, and the most steps that an episode of it may take.
    tasks: ClassVar[Mapping[str, int]] = {}
    #: What is played in place of an invalid answer.
    default_action: ClassVar[str] = ""
    #: How many episodes of each task make a full run.
    episodes: ClassVar[int] = 10

    settings: GameSettings
    settings_class = GameSettings
    facts = Facts(score_key="average_progress", scale=100, staged_samples=1)
    item_noun = "episode"
    replay_safe = True
    multi_step = True
    result_settings = ("seed", "max_steps", "history")

    @abstractmethod
    def play(self, task: str, seed: int) -> Generator[View, str, None]:
        """Be one episode: yield each view, the last one too, and receive the action to play.

        Episodes run on many threads at once. Keep their state in local variables, draw from
        `seed` and never from the global `random`, and clean up with `with` or `finally`.
        """

    def samples(self) -> list[Sample]:
        settings = self.settings
        if not self.tasks or not self.default_action:
            raise ArenaError(f"The game {self.name} must set `tasks` and `default_action`.")
        for task in settings.tasks:
            if task not in self.tasks:
                raise ArenaError(
                    f"{self.name} has no task {one_line(task)!r}.{did_you_mean(task, self.tasks)} "
                    f"The tasks are {first_few(self.tasks, 20)}."
                )
        if settings.subset or settings.split not in (None, *self.facts.splits):
            raise ArenaError(
                f"{self.name} has no subsets or splits. For other episodes, set --arena-seed."
            )
        return [
            Sample(
                id=f"{task}-{number}",
                inputs={
                    "task": task,
                    "seed": random.Random(f"{settings.seed} {task} {number}").getrandbits(31),
                    "max_steps": settings.max_steps or steps,
                },
                group=task,
            )
            for task, steps in self.tasks.items()
            if task in (settings.tasks or self.tasks)
            for number in range(max(self.episodes, settings.num_samples))
        ]

    def first(self, samples: Sequence[Sample], count: int) -> Sequence[Sample]:
        by_task = groupby(samples, key=lambda sample: sample.group)
        return [sample for _, episodes in by_task for sample in list(episodes)[:count]]

    def evaluate(self, sample: Sample, agent: Agent) -> Record:
        with closing(self.play(sample.inputs["task"], sample.inputs["seed"])) as game:
            return run_episode(game, agent, sample.inputs["max_steps"], self.default_action)

    def summarize(self, records: Sequence[Record]) -> Json:
        return scoring.summarize(self.name.removeprefix("balrog_"), records)

    def ignored_settings(self) -> set[str]:
        ignored = super().ignored_settings() - {"seed", "explain", "split"}
        asks_a_model = self.settings.model and not self.settings.agent
        return ignored if asks_a_model else ignored | {"history"}

    def highlights(self, report: Json) -> list[str]:
        return scoring.highlights(report, list(self.tasks))

    def baseline(self) -> Callable[[Inputs], object]:
        def play_at_random(inputs: Inputs) -> object:
            """Plays seeded random actions."""
            seen = inputs["observation"]
            generator = random.Random(f"{self.settings.seed} {inputs['prev_action']} {seen}")
            return generator.choice(seen["actions"])

        return play_at_random

    def consult(self, model: Model, inputs: Inputs) -> str:
        seen, kept = inputs["observation"], self.settings.history
        text, step = seen["text"], seen["step"]
        if model.memory:  # an invalid answer is replaced, so the game says what was played
            model.memory[-1] += f"\nYou played: {inputs['prev_action']}"
        del model.memory[: max(0, len(model.memory) - kept)]
        model.memory.append(f"Step {step}:\n{text['long_term_context']}")
        question = [*model.memory, text["short_term_context"], f"What do you play at step {step}?"]
        return model.choose(
            inputs["instruction"], "\n\n".join(filter(None, question)), seen["actions"]
        )
