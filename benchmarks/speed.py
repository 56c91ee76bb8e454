"""pytest-arena beside its peers, on the same work: `python -m benchmarks.speed`.

Each tool has a virtual environment of its own. Times are of the whole process, and the tools
take turns, so that a busy moment hits all alike. Needs a Unix, and a Node.js that promptfoo takes.
"""

import argparse
import csv
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.model_server import ModelServer

ROOT = Path(__file__).parents[1]
PEERS = Path(__file__).with_name("peers")
REQUIREMENTS = {
    "arena": [ROOT],
    "pytest": ["pytest"],
    "pydantic-evals": ["pydantic-evals", "pydantic-ai-slim[openai]"],
    "inspect-ai": ["inspect-ai", "openai"],
}
SUITE = "evalsuites/search_arena.yaml"
PYTEST = "pytest --junitxml junit.xml --run_id run"
ARENA = f"{PYTEST} evalsuites --domain search_arena --agent_path picker.py"
#: Each tool's environment and command.
TOOLS = {
    "arena": ("arena", ARENA),
    "arena, async agent": ("arena", f"{ARENA}:async_agent"),
    "arena -n 2": ("arena", f"{ARENA} -n 2"),
    "arena, all of pytest's phases": ("arena", f"{ARENA} -p hooked"),
    "arena, evaluate()": ("arena", f"python with_evaluate.py {SUITE} agent=picker.py"),
    "arena, judged": ("arena", f"{PYTEST} judged.arena.yaml"),
    "empty pytest run": ("pytest", "pytest empty"),
    "parametrize": ("pytest", "pytest with_parametrize.py --junitxml junit.xml"),
    "thread pool": ("pytest", "python with_thread_pool.py"),
    "pydantic-evals": ("pydantic-evals", "python with_pydantic_evals.py"),
    "pydantic-evals, judged": ("pydantic-evals", "python judged_with_pydantic_evals.py"),
    "inspect-ai": ("inspect-ai", "python with_inspect.py"),
    "inspect-ai, judged": ("inspect-ai", "python judged_with_inspect.py"),
    "promptfoo, judged": ("promptfoo", "promptfoo eval --no-cache --no-table -j 200"),
}
#: promptfoo is to talk to nobody but the mock.
QUIET = dict.fromkeys(
    (
        f"PROMPTFOO_DISABLE_{name}"
        for name in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
    ),
    "1",
)
RUBRIC = "The reply says that the number is even."
WORDS = ["the", "source", "says", "that", "rates", "rose", "in", "spring,", "while", "[1]", "it's"]


@dataclass
class Work:
    samples: int
    tools: list
    message_bytes: int = 4000
    env: dict = field(default_factory=dict)


SLOW = {"DELAY": "0.5", "IN_FLIGHT": "100"}
JUDGED = ["arena, judged", "pydantic-evals, judged", "inspect-ai, judged", "promptfoo, judged"]
EVALUATE = "arena, evaluate()"
WORK = {
    "10": Work(10, ["arena", "empty pytest run", "pydantic-evals"]),
    "1k": Work(1_000, ["arena", "parametrize", "pydantic-evals", "inspect-ai"]),
    "10k": Work(10_000, [EVALUATE, "arena", "arena, all of pytest's phases", "pydantic-evals"]),
    "100k-short": Work(100_000, [EVALUATE, "arena"], message_bytes=60),
    "1m-short": Work(1_000_000, [EVALUATE], message_bytes=60),
    "slow": Work(2_000, ["arena", "arena, async agent", "arena -n 2", "pydantic-evals"], env=SLOW),
    "stragglers": Work(2_000, ["arena", "thread pool"], env=SLOW | {"SLOW_DELAY": "5"}),
    "judged": Work(2_000, JUDGED, message_bytes=60, env={"IN_FLIGHT": "200"}),
}


def environment(name, home):
    """The `bin` folder of a tool's environment. Ours is reinstalled from the checkout."""
    folder = home / name
    if name == "promptfoo":
        if not (folder / "installed").exists():
            subprocess.run(["npm", "install", "--prefix", folder, "promptfoo@latest"], check=True)
            (folder / "installed").touch()
        return folder / "node_modules/.bin"
    install = [folder / "bin/python", "-m", "pip", "install", "--quiet"]
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([*install, *REQUIREMENTS[name]], check=True)
        (folder / "installed").touch()
    elif name == "arena":
        subprocess.run([*install, "--no-deps", "--force-reinstall", ROOT], check=True)
    return folder / "bin"


def prepare(work, folder, url):
    shutil.copytree(PEERS, folder)
    (folder / "empty").mkdir()
    (folder / "evalsuites").mkdir()
    (folder / "hooked.py").write_text("def pytest_runtest_setup(item): pass")
    (folder / SUITE).write_text(
        "domain: search_arena\ndataset: ../pairs.csv\nmin_score: 0.5\n"
        f"num_workers: {work.env.get('IN_FLIGHT', 5)}\n"
    )
    judged = {"dataset": "questions.csv", "input_columns": "question", "min_score": 0.5}
    judged |= {"model": "agent", "base_url": url, "judge": {"model": "judge", "base_url": url}}
    judged |= {"scorers": {"even": {"type": "judge", "rubric": RUBRIC}}, "num_workers": 200}
    (folder / "judged.arena.yaml").write_text(json.dumps(judged))
    questions = (f"Question {number}: is it odd?,{RUBRIC}\n" for number in range(2_000))
    (folder / "questions.csv").write_text("question,rubric\n" + "".join(questions))
    generator = random.Random(0)
    text = " ".join(generator.choices(WORDS, k=20_000))
    with (folder / "pairs.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["question_id", "messages_a", "messages_b", "winner"])
        for number in range(work.samples):
            starts = (generator.randrange(len(text) - work.message_bytes) for _ in "ab")
            first, second = (text[start : start + work.message_bytes] for start in starts)
            pace = "slow " if number % 100 == 50 else ""
            rows.writerow([number, pace + first, second, ("model_a", "model_b")[number % 2]])


def measure(tool, bin_folder, work, folder, server):
    """Seconds, and the peak memory in MB of the largest process."""
    program, *args = TOOLS[tool][1].split()
    env = os.environ | work.env | QUIET | {"DATASET": str(folder / "pairs.csv")}
    env |= {"MODEL_URL": server.url, "PYTHONPATH": str(folder)}
    env["PROMPTFOO_CONFIG_DIR"] = tempfile.mkdtemp(dir=folder)
    server.requests = server.most_in_flight = 0
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    with (folder / "output.txt").open("w") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            [bin_folder / program, *args], cwd=folder, env=env, stdout=output, stderr=output
        )
        *_, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    check(tool, work, folder)
    if tool in JUDGED:
        assert (server.requests, server.most_in_flight <= 200) == (2 * work.samples, True), tool
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def check(tool, work, folder):
    """A tool that did not do the work has no time."""
    output, half = (folder / "output.txt").read_text(), work.samples // 2
    if tool.startswith("arena"):
        assert tool == EVALUATE or f"{half} passed, {half} wrong" in output, output[-2000:]
        report = json.loads((folder / "outputs/run/report.json").read_text())
        assert (report[report["score_key"]], report["total"]) == (0.5, work.samples)
        shutil.rmtree(folder / "outputs")
    else:
        expected = {
            "empty pytest run": "no tests ran",
            "parametrize": f"{half} failed, {half} passed",
            "promptfoo, judged": f"{half:,} passed (50",
        }
        assert expected.get(tool, "score 0.5") in output, output[-2000:]


def targets(seconds, megabytes):
    """Each target as its description, the figure and the most that it may be."""
    ratios = [
        ("10", "arena", "empty pytest run", 2.5),
        ("1k", "arena", "inspect-ai", 1 / 10),
        ("1k", "arena", "parametrize", 1),
        ("10k", EVALUATE, "pydantic-evals", 0.5),
        ("10k", "arena", "pydantic-evals", 1.25),
        ("stragglers", "arena", "thread pool", 1.2),
        *(("judged", JUDGED[0], peer, 1) for peer in JUDGED[1:]),
    ]
    for work, ours, other, limit in ratios:
        if (work, ours) in seconds and (work, other) in seconds:
            yield f"{work}: {ours} over {other}", seconds[work, ours] / seconds[work, other], limit
    sizes = [seconds.get((work, EVALUATE)) for work in ("1m-short", "100k-short")]
    if all(sizes):
        yield "1m-short over 100k-short", sizes[0] / sizes[1], 12
    for tool, limit in {"arena": 1.1, "arena, async agent": 1.1, "arena -n 2": 1.3}.items():
        if ("slow", tool) in seconds:
            yield f"slow: {tool} over the ideal 10 s", seconds["slow", tool] / 10, limit
    limits = {("10k", "arena"): 250, ("slow", "arena"): 100, ("100k-short", "arena"): 500}
    limits |= {("100k-short", EVALUATE): 250, ("1m-short", EVALUATE): 2_000}
    for key, limit in limits.items():
        if key in megabytes:
            yield f"{': '.join(key)}, in MB", megabytes[key], limit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=f"any of {', '.join(WORK)}; default: all")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--envs", type=Path, default=Path(tempfile.gettempdir(), "arena-benchmark"))
    parser.add_argument("--only", default="", help="only the tools whose names start so")
    options = parser.parse_args()
    chosen = {name: WORK[name] for name in options.work or WORK}
    for work in chosen.values():
        work.tools = [tool for tool in work.tools if tool.startswith(options.only)]
    needed = {TOOLS[tool][0] for work in chosen.values() for tool in work.tools}
    bins = {name: environment(name, options.envs) for name in needed}

    seconds, megabytes, server = {}, {}, ModelServer()
    print("| Work | Tool | Seconds | Range | MB |\n|---|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, work in chosen.items():
            folder = Path(scratch, name)
            prepare(work, folder, server.url)
            runs = {tool: [] for tool in work.tools}
            for _ in range(options.runs * (5 if work.samples < 100 else 1)):
                for tool in work.tools:
                    runs[tool].append(measure(tool, bins[TOOLS[tool][0]], work, folder, server))
            for tool, results in runs.items():
                times, sizes = zip(*results, strict=True)
                seconds[name, tool], megabytes[name, tool] = map(statistics.median, (times, sizes))
                figures = f"{seconds[name, tool]:.2f} | {min(times):.2f} to {max(times):.2f}"
                print(f"| {name} | {tool} | {figures} | {megabytes[name, tool]:.0f} |", flush=True)

    print("\n| Target | Measured | At most | |\n|---|---:|---:|---|")
    for about, figure, limit in targets(seconds, megabytes):
        print(
            f"| {about} | {figure:.3g} | {limit:.3g} | {'met' if figure <= limit else 'MISSED'} |"
        )


if __name__ == "__main__":
    main()
