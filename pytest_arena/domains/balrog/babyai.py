"""BabyAI: follow an instruction in a small grid world."""

from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import ClassVar

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.records import Sample
from pytest_arena.domains.balrog.engines import load_engine
from pytest_arena.domains.balrog.episode import View
from pytest_arena.domains.balrog.game import Game

#: In the order of minigrid's action numbers.
ACTIONS = {
    "turn left": "make a quarter turn to the left, on the spot",
    "turn right": "make a quarter turn to the right, on the spot",
    "go forward": "move 1 step forward, unless a wall or an object is there",
    "pick up": "take the object that is 1 step forward, if your hands are empty",
    "drop": "put what you carry on the free square 1 step forward",
    "toggle": "open the door 1 step forward, with its key in hand if it is locked; destroys a box",
}
_RULES = (
    "You are in a room on a grid. You see up to 6 steps forward and 3 to either side, and nothing "
    "behind you. You have gone to an object once it is 1 step forward. Two objects are next to "
    "each other when their squares share a side."
)


class BabyAI(Game):
    name = "balrog_babyai"
    description = "Follow instructions in a grid world that is described in text."
    facts = replace(Game.facts, staged_fraction=1 / 10)
    tasks: ClassVar[Mapping[str, int]] = {
        "goto": 64,
        "pickup": 64,
        "open": 128,
        "putnext": 128,
        "pick_up_seq_go_to": 128,
    }
    default_action = "go forward"

    def samples(self) -> list[Sample]:
        load_engine(self.name, "babyai_engine")
        if self.settings.dataset is not None:
            raise ArenaError(f"{self.name} generates its levels. Leave out --arena-dataset.")
        return super().samples()

    def play(self, task: str, seed: int) -> Generator[View, str, None]:
        from pytest_arena.domains.balrog.babyai_engine import describe, make_level

        with closing(make_level(task, self.settings.max_steps or self.tasks[task])) as level:
            seen, _ = level.reset(seed=seed)
            reward, done = 0.0, False
            while True:
                action = yield View(
                    goal=f"{_RULES}\n\nYour mission: {seen['mission']}.",
                    actions=ACTIONS,
                    text=describe(seen["image"]),
                    extras={"mission": seen["mission"]},
                    progress=float(reward > 0),
                    done=done,
                )
                seen, reward, done, _, _ = level.step(list(ACTIONS).index(action))
