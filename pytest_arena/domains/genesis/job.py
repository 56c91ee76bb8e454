"""What a training or scoring process is told, and the files in its working folder."""

from typing import NamedTuple

REWARD = "reward.py"
POLICY = "policy.bin"
#: Left by a training that the reward code brought to an end. It holds the reason.
FAULT = "fault.txt"
SCORE = "score.json"

STEPS_PER_ITERATION = 24
#: Training seeds lie below this, and scoring seeds above.
SEED_LIMIT = 2**30


class Job(NamedTuple):
    task: str
    #: A Genesis backend: cpu or cuda.
    device: str
    robots: int
    iterations: int
    seed: int
