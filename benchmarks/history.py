"""How long `arena history` takes on 100 runs and on 1,000: python benchmarks/history.py

Each run is the report of 500 samples alone, with scores drawn anew, so no journal can be read.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pytest_arena import evaluate
from pytest_arena.stats.intervals import wilson

SAMPLES, TRIES, TARGET = 500, 3, 12


def store_runs(outputs, report, runs):
    draw, ids = random.Random(0), report["question_ids_passed"]
    for number in range(runs):
        right = {key: draw.random() < 0.7 for key in ids}
        score = sum(right.values()) / len(ids)
        changed = {
            report["score_key"]: score,
            "confidence_interval": wilson(score, len(ids)),
            "question_ids_passed": [key for key in ids if right[key]],
            "question_ids_failed": [key for key in ids if not right[key]],
        }
        (folder := outputs / f"{number:04}").mkdir(parents=True)
        (folder / "report.json").write_text(json.dumps(report | changed, indent=2))


def seconds(outputs, runs):
    start = time.perf_counter()
    command = [sys.executable, "-m", "pytest_arena", "history", outputs, "--json"]
    printed = subprocess.check_output(command)
    taken = time.perf_counter() - start
    assert sum(run["verdict"] is not None for run in json.loads(printed)["runs"]) == runs - 1
    return taken


def main():
    rows = [{"text": number, "label": "yes"} for number in range(SAMPLES)]
    with tempfile.TemporaryDirectory() as folder:
        first = evaluate(rows, agent=lambda _: "yes", domain="exact_match", output_dir=folder)
        best = {}
        for runs in (100, 1000):
            store_runs(outputs := Path(folder, str(runs)), first.report, runs)
            best[runs] = min(seconds(outputs, runs) for _ in range(TRIES))
            print(f"{runs:>5,} runs: {best[runs]:.2f} s")
    ratio = best[1000] / best[100]
    print(f"{ratio:.1f} times as long; the target is at most {TARGET}")
    return int(ratio > TARGET)


if __name__ == "__main__":
    sys.exit(main())
