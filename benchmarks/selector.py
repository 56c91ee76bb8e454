"""Time and memory of a Selector v1 build: `python -m benchmarks.selector [--runs N]`.

Where ARENA_REFERENCE_DATA is set, also those of importing, building and training on tau_airline.
Exits with 1 if a target is missed. Every figure is that of a whole process.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from string import ascii_letters, ascii_lowercase
from typing import NamedTuple

from pytest_arena.selector.fixtures import SHIPPED, load_fixtures
from tests.selector.datasets import contents

MAX_SECONDS = 5
MAX_MEGABYTES = 200
MAX_GROWTH = 12
MAX_TRAINING_SECONDS = 120
MAX_TRAINING_MEGABYTES = 1000


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def run(*words, hash_seed=0):
    command = [sys.executable, "-m", "pytest_arena", "selector", *map(str, words)]
    environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
    started = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes)


def write_sources(folder, copies):
    """Copies of the shipped fixtures. Each has its own cipher, or they would tell one story."""
    draw = random.Random(0)
    folder.mkdir()
    for fixture in load_fixtures(SHIPPED):
        for copy in range(copies):
            letters = "".join(draw.sample(ascii_lowercase, 26))
            cipher = str.maketrans(ascii_letters, letters + letters.upper())
            fields = fixture.model_dump() | {
                "fixture_id": f"{fixture.fixture_id}_{copy}",
                "metadata": {},
            }
            fields["request"] = fixture.request.translate(cipher)
            for event in fields["events"]:
                event["text"] = (
                    f"{event['text'].translate(cipher)} {draw.randbytes(draw.randint(2, 6)).hex()}"
                )
            for key in ("expected_inclusions", "expected_exclusions", "forbidden_phrases"):
                fields[key] = [phrase.translate(cipher) for phrase in fields[key]]
            (folder / f"{fields['fixture_id']}.json").write_text(json.dumps(fields))
    return folder


def measure(folder, source, runs):
    """The median costs of a build (which validates too) and of validation alone."""
    outs = [folder / str(number) for number in range(runs)]
    builds = [
        run("build", "--source", source, "--out", out, hash_seed=n) for n, out in enumerate(outs)
    ]
    files = {
        "--input": "training_rows.jsonl",
        "--targets": "targets_v2.jsonl",
        "--pairwise-targets": "pairwise_targets.jsonl",
    }
    flags = [f"{flag}={outs[0] / name}" for flag, name in files.items()]
    checks = [run("validate", *flags, "--out", folder / "report") for _ in outs]
    return [Cost(*map(median, zip(*costs, strict=True))) for costs in (builds, checks)]


def from_traces(folder, traces):
    """The cost of each step from traces to `selector.json`, by its name."""
    sources, dataset = folder / "sources", folder / "dataset"
    return {
        "import": run("import", *traces, "--out", sources),
        "build": run("build", "--source", sources, "--out", dataset),
        "train": run("train", "--dataset", dataset, "--out", folder / "selector.json"),
    }


def training_targets():
    if not (data := os.environ.get("ARENA_REFERENCE_DATA")):
        print("Training is not measured, since ARENA_REFERENCE_DATA is not set.")
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        costs = from_traces(Path(scratch), [Path(data, "tau_airline")])
    for step, cost in costs.items():
        print(
            f"{step:9}{'tau_airline':>15}{cost.seconds:9.2f}{cost.cpu_seconds:9.2f}{cost.megabytes:7.0f}"
        )
    seconds = sum(cost.seconds for cost in costs.values())
    peak = max(cost.megabytes for cost in costs.values())
    return {
        f"traces to a selector in {MAX_TRAINING_SECONDS} s": seconds <= MAX_TRAINING_SECONDS,
        f"traces to a selector in {MAX_TRAINING_MEGABYTES} MB": peak <= MAX_TRAINING_MEGABYTES,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="the median of so many; at least 2")
    runs = max(2, parser.parse_args().runs)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        small = measure(folder / "small", SHIPPED, runs)
        large = measure(folder / "large", write_sources(folder / "sources", 10), runs)
        same_bytes = contents(folder / "small" / "0") == contents(folder / "small" / "1")
    print(f"{'':24}{'seconds':>9}{'CPU':>9}{'MB':>7}")
    for size, costs in (("120", small), ("1,200", large)):
        for step, cost in zip(("build", "validate"), costs, strict=True):
            figures = f"{cost.seconds:9.2f}{cost.cpu_seconds:9.2f}{cost.megabytes:7.0f}"
            print(f"{step:9}{size:>6} fixtures{figures}")
    # In CPU time, as other work on the machine would not slow both sizes alike.
    growth = [b.cpu_seconds / a.cpu_seconds for a, b in zip(small, large, strict=True)]
    targets = {
        f"build in {MAX_SECONDS} s": small[0].seconds <= MAX_SECONDS,
        f"build in {MAX_MEGABYTES} MB": small[0].megabytes <= MAX_MEGABYTES,
        f"build grows {growth[0]:.1f} times, of {MAX_GROWTH}": growth[0] <= MAX_GROWTH,
        f"validation grows {growth[1]:.1f} times, of {MAX_GROWTH}": growth[1] <= MAX_GROWTH,
        "the same bytes under another hash seed": same_bytes,
    } | training_targets()
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED':8}{target}")
    return not all(targets.values())


if __name__ == "__main__":
    sys.exit(main())
