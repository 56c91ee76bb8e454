"""A project whose answers are free text."""

import json

from tests.models.mock_server import completion

SUITE = "evalsuites/quiz.yaml"
#: It passes answers that say "please", and logs each question as 100 plus the sample's number.
JUDGE = """
from pathlib import Path

def judge(question):
    number = int(question["inputs"].split()[1])
    with Path(__file__).with_name("calls.log").open("a") as file:
        file.write(f"{100 + number}\\n")
    if Path(__file__).with_name("outage").exists() and number % 2:
        raise ConnectionError("the judge is away")
    return {"verdict": "please" in question["answer"], "reason": f"I looked at {number}."}
"""
POLITE = {"type": "judge", "rubric": "It is polite."}


class Exam:
    def __init__(self, project):
        self.project = project

    def set(self, scorers="contains", agent="return right", size=4, name="quiz", **settings):
        """The labels are yes and no in turn, and `half` is a for the first half of the rows."""
        rows = [
            {"id": n, "text": f"{n} {label}", "label": label, "half": "ab"[2 * n >= size]}
            for n, label in zip(range(size), ["yes", "no"] * size, strict=False)
        ]
        self.project.table("quiz.csv", rows)
        self.project.agent(agent)
        self.project.write("judge.py", JUDGE)
        self.suite(scorers, name, **settings)

    def suite(self, scorers="contains", name="quiz", **settings):
        self.project.suite(name, **{"domain": None, "scorers": scorers} | settings)


def verdict(word, reason="Because."):
    return completion(json.dumps({"reason": reason, "verdict": word}))


def scores(report):
    return {name: found["score"] for name, found in report["metrics"].items()}
