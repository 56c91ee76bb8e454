"""What the robot is to learn."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    #: What the fitness measures. It also names the default reward function.
    skill: Literal["walk", "hop"]
    goal: str
    #: The forward command is drawn from this range, in m/s.
    speeds: tuple[float, float]
    #: A robot that rolls or pitches by more degrees than this has fallen.
    max_tilt: float


WALKING = Task(
    name="go2walking",
    skill="walk",
    goal="walk forward at the commanded speed",
    speeds=(0.2, 0.8),
    max_tilt=10,
)
WALK_BACK = Task(
    name="go2walkback",
    skill="walk",
    goal="walk backward at the commanded speed",
    speeds=(-0.8, -0.2),
    max_tilt=10,
)
HOP = Task(
    name="go2hop",
    skill="hop",
    goal="jump as high as it can and land on its feet",
    speeds=(0.0, 0.0),
    max_tilt=30,
)
TASKS = {task.name: task for task in (WALKING, WALK_BACK, HOP)}
