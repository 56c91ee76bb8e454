"""What a marked test costs beside its suite: `python -m benchmarks.marked [SAMPLES] [ROUNDS]`.

A third of the answers are wrong, and each figure is of whole processes, with every report written.
The floor is a parametrized test of the same assertion, without this plugin, that writes only JUnit
and no traceback. It exits 1 if the marked test takes over two and a half times its suite, or if
ten times the samples take over twelve times as long.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.processes import PLAIN_PYTEST

TARGET, LINEAR = 2.5, 12
FILES = {
    "bot.py": "def agent(inputs):\n    return 'yes' if int(inputs['n']) % 3 else 'no'\n",
    "quiz.arena.yaml": "dataset: quiz.csv\nid_column: id\nagent: bot.py\nscorers: exact\n",
    "test_marked.py": """
import pytest

@pytest.mark.arena("quiz")
def test_it(sample, prediction):
    assert prediction == sample.label
""",
    "test_ask.py": """
import csv, pytest
from bot import agent

@pytest.mark.arena
@pytest.mark.parametrize("n, label", [row[1:] for row in csv.reader(open("quiz.csv"))][1:])
def test_it(n, label, ask):
    assert ask(agent, {"n": n}).text == label
""",
    "test_floor.py": """
import csv, pytest
from bot import agent

@pytest.mark.parametrize("n, label", [row[1:] for row in csv.reader(open("quiz.csv"))][1:])
def test_it(n, label):
    assert agent({"n": n}) == label
""",
}
PYTEST = [*PLAIN_PYTEST, "-q", "--junitxml=junit.xml"]
OURS = ["-p", "arena"]
WORK = {
    "suite": [*OURS, "quiz.arena.yaml"],
    "marked": [*OURS, "test_marked.py"],
    "ask": [*OURS, "test_ask.py"],
    "floor": ["test_floor.py", "--tb=no", "--no-summary"],
}
SETTINGS = {
    "plain": [],
    "-n 2": ["-n", "2"],
    "pytest-timeout": ["-p", "pytest_timeout", "--timeout=60"],
}


def seconds_of(arguments, folder, wrong):
    """On the clock, and of CPU."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    ran = subprocess.run([*PYTEST, *arguments], cwd=folder, capture_output=True, text=True)
    took, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert f"{wrong} failed" in ran.stdout or f"{wrong} wrong" in ran.stdout, ran.stdout[-2000:]
    return took, sum(after[:2]) - sum(before[:2])


def measure(size, options, rounds):
    with tempfile.TemporaryDirectory() as name:
        rows = "".join(f"{n},{n},yes\n" for n in range(size))
        for file, text in (FILES | {"quiz.csv": f"id,n,label\n{rows}"}).items():
            (Path(name) / file).write_text(text)
        found = {work: [] for work in WORK}
        for _ in range(rounds):
            for work, arguments in WORK.items():
                found[work].append(
                    seconds_of([*arguments, *options, f"-ocache_dir={work}"], name, (size + 2) // 3)
                )
    return {k: [statistics.median(c) for c in zip(*v, strict=True)] for k, v in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=int, nargs="?", default=10_000)
    parser.add_argument("rounds", type=int, nargs="?", default=3)
    parser.add_argument("--only", choices=SETTINGS)
    given, missed = parser.parse_args(), False
    for setting in [given.only] if given.only else SETTINGS:
        small = measure(given.samples // 10, SETTINGS[setting], given.rounds)
        large = measure(given.samples, SETTINGS[setting], given.rounds)
        for work, (took, cpu) in large.items():
            ratio, growth = took / large["suite"][0], took / small[work][0]
            print(
                f"{setting:15}{work:7}{took:6.1f} s{cpu:6.1f} s of CPU{ratio:6.1f}x the suite"
                f"{growth:6.1f}x a tenth of the samples",
                flush=True,
            )
            missed |= (work == "marked" and ratio > TARGET) or (work != "floor" and growth > LINEAR)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
