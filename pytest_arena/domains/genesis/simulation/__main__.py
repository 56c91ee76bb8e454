"""Run as `python -m pytest_arena.domains.genesis.simulation warm_up|train|score JOB_AS_JSON`."""

import json
import sys

from pytest_arena.domains.genesis.job import Job

stage, job = sys.argv[1], Job(**json.loads(sys.argv[2]))
if stage == "train":
    from pytest_arena.domains.genesis.simulation.training import train

    train(job)
else:
    from pytest_arena.domains.genesis.simulation.scoring import score, warm_up

    {"score": score, "warm_up": warm_up}[stage](job)
