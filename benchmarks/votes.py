"""Time and memory of `arena rank --battles`: `python -m benchmarks.votes`."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

MODELS = 200
NAMES = np.array([f"some-model-70b-instruct-{n}" for n in range(MODELS)])
STRENGTHS = np.linspace(-1.5, 1.5, MODELS)


def write_votes(path, size):
    """In blocks, since a child's peak memory starts from its parent's."""
    generator, block = np.random.default_rng(0), 10_000
    with path.open("w") as file:
        file.write("id,prompt,language,model_a,model_b,winner,length_a,length_b\n")
        for start in range(0, size, block):
            a = generator.integers(MODELS, size=block)
            b = (a + generator.integers(1, MODELS, block)) % MODELS
            won = generator.logistic(size=block) < STRENGTHS[a] - STRENGTHS[b]
            prompts = generator.integers(size // 10, size=block)
            lengths = generator.integers(50, 3000, (2, block))
            ids, winners = range(start, start + block), np.where(won, "model_a", "model_b")
            columns = ids, prompts, NAMES[a], NAMES[b], winners, *lengths
            file.writelines(map("{},{},English,{},{},{},{},{}\n".format, *columns))


def measure(path, flags):
    """Seconds of CPU, megabytes at the peak, and the largest error in a strength."""
    command = [sys.executable, "-m", "pytest_arena", "rank", "--battles", path, "--json", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        rows = json.load(process.stdout)["leaderboard"]
        _, _, usage = os.wait4(process.pid, 0)
    errors = [row["strength"] - STRENGTHS[int(row["name"].rpartition("-")[2])] for row in rows]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, np.abs(errors).max()


if __name__ == "__main__":
    print("| Options | 100,000 votes | A million | Ratio | Memory | Largest error |")
    print("|---|---:|---:|---:|---:|---:|")
    with TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        write_votes(small, 100_000)
        write_votes(large, 1_000_000)
        for flags in ([], ["--cluster", "prompt", "--length-control"]):
            (short, _, _), (long, memory, error) = measure(small, flags), measure(large, flags)
            print(
                f"| {' '.join(flags) or 'none'} | {short:.1f} s | {long:.1f} s "
                f"| {long / short:.1f} | {memory:.0f} MB | {error:.3f} |"
            )
