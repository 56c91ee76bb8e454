"""What we add to sandboxed commands: `python -m benchmarks.sandbox [code] [workspace]`.

A whole pytest process takes turns with a bare script that runs the same commands under bubblewrap
on a pool of threads. It exits 1 if pytest takes over one and a half times as long.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.processes import PLAIN_PYTEST
from pytest_arena.sandbox import bubblewrap
from pytest_arena.sandbox.programs import python_folders
from pytest_arena.sandbox.view import View

TARGET = 1.5
BARE = """
import json, shutil, subprocess, tempfile
from concurrent.futures import ThreadPoolExecutor

threads, trials, bwrap = json.load(open("bare.json"))

def run(trial):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in trial["files"].items():
            with open(f"{folder}/{name}", "w") as file:
                file.write(text)
        for source, command in trial["steps"]:
            if source:
                shutil.copytree(source, folder, dirs_exist_ok=True)
            sandbox = [folder if word == "/FOLDER" else word for word in bwrap]
            subprocess.run([*sandbox, *command], capture_output=True, check=True)

with ThreadPoolExecutor(threads) as pool:
    list(pool.map(run, trials))
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def code(folder):
    """200 trivial programs under the `code` scorer."""
    answer = "def double(n):\n    return 2 * n\n"
    rows = [{"n": n, "code": answer, "test": f"assert double({n}) == {2 * n}"} for n in range(200)]
    suite = {
        "answer_column": "code",
        "scorers": {"tests": {"type": "code", "program": "{answer}\n{test}"}},
    }
    steps = [[None, [sys.executable, "program.py"]]]
    trials = [{"files": {"program.py": answer + row["test"]}, "steps": steps} for row in rows]
    return rows, suite, [os.cpu_count(), trials]


def workspace(folder):
    """100 tasks of 200 files each, with an agent and a check that only start Python."""
    rows = [{"id": f"t{n}", "task": "Make `double` double."} for n in range(100)]
    for row in rows:
        task = folder / "tasks" / row["id"]
        for n in range(199):
            write(task / f"start/package{n % 10}/module{n}.py", f"VALUE = {n}\n" * 200)
        write(task / "start/double.py", "def double(n):\n    return n\n")
        write(task / "hidden/check.py", "from double import double\nassert double(2) == 4\n")
    agent = [sys.executable, "-c", "open('double.py', 'w').write('double = lambda n: 2 * n')"]
    check = [sys.executable, "check.py"]
    suite = {
        "id_column": "id",
        "workspace": "tasks/{id}/start",
        "agent": {"command": agent},
        "scorers": {"tests": {"type": "command", "run": check, "add": "tasks/{id}/hidden"}},
    }
    tasks = (f"tasks/{row['id']}" for row in rows)
    steps = ([[f"{task}/start", agent], [f"{task}/hidden", check]] for task in tasks)
    return rows, suite, [5, [{"files": {}, "steps": each} for each in steps]]


def bare_sandbox():
    """With our isolation and our mounts, but with no limits, and no folder on the disk for /tmp."""
    view = View(workdir=Path("/FOLDER"), workdir_at="/workspace", readable=python_folders())
    words = "\0".join(bubblewrap.options(view, Path("/TMP"))).replace("--bind\0/TMP", "--tmpfs")
    return ["bwrap", *words.split("\0")]


def timed(command, folder):
    """Seconds on the clock, and of the processors outside the sandboxes."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - started, sum(after[:2]) - sum(before[:2])


def ratio(case, rounds):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows, suite, bare = case(folder)
        write(folder / "rows.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))
        write(folder / "it.arena.yaml", json.dumps({"dataset": "rows.jsonl"} | suite))
        write(folder / "bare.json", json.dumps([*bare, bare_sandbox()]))
        write(folder / "bare.py", BARE)
        ours = [*PLAIN_PYTEST, "-p", "arena", "it.arena.yaml", "--junitxml=junit.xml"]
        pairs = [
            (*timed(ours, folder), *timed([sys.executable, "bare.py"], folder))
            for _ in range(rounds)
        ]
    wall, cpu, bare_wall, bare_cpu = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"{case.__name__}: pytest {wall:.2f} s ({cpu:.2f} s of CPU), bare {bare_wall:.2f} s "
        f"({bare_cpu:.2f} s): {wall / bare_wall:.2f} times as long"
    )
    return wall / bare_wall


if __name__ == "__main__":
    cases = {case.__name__: case for case in (code, workspace)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    sys.exit(max(ratio(cases[name], options.rounds) for name in options.cases) > TARGET)
