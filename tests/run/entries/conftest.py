import json

import pytest

# Each agent is right on a fixed share of the questions, and every call is logged.
BOTS = """
import os, random, signal
from pathlib import Path
from pytest_arena import report_usage

def bot(name, share, cost):
    def agent(inputs):
        number, right = inputs["text"].split()
        log = Path(__file__).with_name("asked.log")
        with log.open("a") as file:
            file.write(f"{name} {number}\\n")
        if len(log.read_text().splitlines()) == int(os.environ.get("KILL_AT", 0)):
            os.kill(os.getpid(), signal.SIGKILL)
        if os.environ.get("BROKEN") == name:
            raise ConnectionError("down")
        report_usage(cost=cost)
        return right if random.Random(name + number).random() < share else "maybe"
    return agent

good, twin, fair, poor = (
    bot(*each)
    for each in [("good", 1, 0.02), ("twin", 0.98, 0.01), ("fair", 0.5, 0.001), ("poor", 0.05, 0)]
)
"""


class Contest:
    def __init__(self, project):
        self.project = project
        project.write("bots.py", BOTS)

    def write(self, names="good twin fair poor", size=60, name="quiz", **settings):
        rows = [{"id": n, "text": f"{n} yes", "label": "yes", "topic": n // 3} for n in range(size)]
        self.project.table("quiz.csv", rows)
        agents = {name: {"agent": f"../bots.py:{name}"} for name in names.split()}
        keys = {"domain": None, "agent": None, "scorers": {"right": "exact"}}
        self.project.suite(name, **keys | {"agents": agents or None} | settings)

    def take_calls(self):
        """Who was asked which question since the last look, in order."""
        log = self.project.path / "asked.log"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return [tuple(line.split()) for line in lines]

    @staticmethod
    def rows(report, *keys):
        return {row["name"]: [row[key] for key in keys] for row in report["leaderboard"]}

    @staticmethod
    def report(folder):
        return json.loads((folder / "report.json").read_text())


@pytest.fixture
def contest(project):
    return Contest(project)
