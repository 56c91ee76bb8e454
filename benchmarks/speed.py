"""pytest-arena beside its peers and its floors, on the same work: `python -m benchmarks.speed`.

Times are of the whole process, and the tools take turns, so that a busy moment hits all alike. It
exits 1 if a target is missed. promptfoo needs a recent Node.js.
"""

import argparse
import csv
import json
import shlex
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from benchmarks.model_server import ModelServer
from benchmarks.processes import ENVIRONMENTS, environment, forget_rewritten_modules, timed
from benchmarks.prose import Prose

PEERS = Path(__file__).with_name("peers")
SUITE = "evalsuites/search_arena.yaml"
PYTEST = "pytest --junitxml junit.xml"
PAIRS = f"{PYTEST} evalsuites --domain search_arena --agent_path picker.py"
ARENA = f"{PAIRS} --run_id run"
OURS = "{half} passed, {half} wrong"


class Tool(NamedTuple):
    environment: str
    command: str
    #: A tool that has not printed this has not done the work, and gets no time.
    prints: str = "score 0.5"


TOOLS = {
    "arena": Tool("arena", ARENA, OURS),
    "arena, async agent": Tool("arena", f"{ARENA} --agent_path picker.py:async_agent", OURS),
    "arena -n 2": Tool("arena", f"{ARENA} -n 2", OURS),
    "arena, all of pytest's phases": Tool("arena", f"{ARENA} -p hooked", OURS),
    "arena, evaluate()": Tool("arena", f"python with_evaluate.py {SUITE} agent=picker.py"),
    "arena, resumed": Tool("arena", f"{PAIRS} --resume_from outputs/run", OURS),
    "arena compare": Tool("arena", "arena compare other/run outputs/run", "shared samples"),
    "arena, judged": Tool("arena", f"{PYTEST} --run_id run judged.arena.yaml", OURS),
    "arena, the example": Tool("arena", "pytest demo/evalsuites/helpdesk.yaml", "10 passed"),
    "arena, an ordinary test": Tool("arena", "pytest demo/evalsuites/test_it.py", "1 passed"),
    "arena's environment, no test": Tool("arena", "pytest empty -p no:arena", "no tests ran"),
    "arena's environment, that test": Tool(
        "arena", "pytest demo/evalsuites/test_it.py -p no:arena", "1 passed"
    ),
    "pytest alone, no test": Tool("pytest", "pytest empty", "no tests ran"),
    "bare items": Tool(
        "arena", f"{PYTEST} pairs.csv -p with_bare_items -p no:arena", "{half} passed"
    ),
    "bare files": Tool("arena", "python with_bare_files.py"),
    "parametrize": Tool("pytest", f"{PYTEST} with_parametrize.py", "{half} failed, {half} passed"),
    "thread pool": Tool("pytest", "python with_thread_pool.py"),
    "bare threads, judged": Tool("arena", "python judged_with_threads.py"),
    "pydantic-evals": Tool("pydantic-evals", "python with_pydantic_evals.py"),
    "pydantic-evals, judged": Tool("pydantic-evals", "python judged_with_pydantic_evals.py"),
    "inspect-ai": Tool("inspect-ai", "python with_inspect.py"),
    "inspect-ai, judged": Tool("inspect-ai", "python judged_with_inspect.py"),
    "promptfoo, judged": Tool(
        "promptfoo", "promptfoo eval --no-cache --no-table -j 200", "{half:,} passed (50"
    ),
}
#: These start from a finished run.
READERS = ("arena, resumed", "arena compare", "bare items")
#: promptfoo is to talk to nobody but the mock.
QUIET = {
    f"PROMPTFOO_DISABLE_{name}": "1"
    for name in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
}
RUBRIC = "The reply says that the number is even."
WORDS = ["the", "source", "says", "that", "rates", "rose", "in", "spring,", "while", "[1]", "it's"]


@dataclass
class Work:
    samples: int
    tools: list
    characters: int = 4000
    #: Whether the text has quotes, line breaks and accents.
    is_prose: bool = False
    env: dict = field(default_factory=dict)


SLOW = {"DELAY": "0.5", "IN_FLIGHT": "100"}
JUDGED = [name for name in TOOLS if name.endswith(", judged")]
EVALUATE, EXAMPLE = "arena, evaluate()", "arena, the example"
EMPTY, ORDINARY = "arena's environment, no test", "arena, an ordinary test"
LARGE = [EVALUATE, "arena", "pydantic-evals", "bare files"]
WORK = {
    "start": Work(
        12, [EXAMPLE, EMPTY, "pytest alone, no test", ORDINARY, "arena's environment, that test"]
    ),
    "1k": Work(1_000, ["arena", "parametrize", "pydantic-evals", "inspect-ai"]),
    "10k": Work(10_000, [*LARGE, "arena, all of pytest's phases", *READERS]),
    "10k-prose": Work(10_000, LARGE, is_prose=True),
    "100k-short": Work(100_000, [EVALUATE, "arena"], characters=60),
    "1m-short": Work(1_000_000, [EVALUATE], characters=60),
    "slow": Work(2_000, ["arena", "arena, async agent", "arena -n 2", "pydantic-evals"], env=SLOW),
    "stragglers": Work(2_000, ["arena", "thread pool"], env=SLOW | {"SLOW_DELAY": "5"}),
    "judged": Work(2_000, JUDGED, characters=60, env={"IN_FLIGHT": "200"}),
}
#: In a work, the most that one tool may take over another.
RATIOS = [
    ("start", EXAMPLE, EMPTY, 1.8),
    ("start", ORDINARY, "arena's environment, that test", 1.15),
    ("1k", "arena", "inspect-ai", 1 / 10),
    ("1k", "arena", "parametrize", 1),
    *((work, EVALUATE, "pydantic-evals", 0.5) for work in ("10k", "10k-prose")),
    *((work, "arena", "pydantic-evals", 1.25) for work in ("10k", "10k-prose")),
    ("10k", "arena, resumed", "arena", 0.5),
    ("10k", "arena compare", "arena", 0.25),
    ("stragglers", "arena", "thread pool", 1.2),
    ("judged", "arena, judged", "bare threads, judged", 1.5),
    *(("judged", "arena, judged", peer, 1 / 3) for peer in JUDGED[2:]),
]
#: The program that does only the work which is required of a tool.
FLOORS = {EVALUATE: "bare files", "arena, resumed": "bare items", "arena, judged": JUDGED[1]}
OVER_THE_IDEAL = {"arena": 1.1, "arena, async agent": 1.1, "arena -n 2": 1.3}
MEGABYTES = {
    ("10k", "arena"): 250,
    ("slow", "arena"): 100,
    ("100k-short", "arena"): 500,
    ("100k-short", EVALUATE): 250,
    ("1m-short", EVALUATE): 2_000,
}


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
    prose = Prose(words=None if work.is_prose else WORDS)
    with (folder / "pairs.csv").open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["question_id", "messages_a", "messages_b", "winner"])
        for number in range(work.samples):
            first = ("slow " if number % 100 == 50 else "") + prose(work.characters)
            winner = ("model_a", "model_b")[number % 2]
            rows.writerow([number, first, prose(work.characters), winner])


@dataclass
class Bench:
    bins: dict
    server: ModelServer
    bytecode: bool

    def run(self, command, name, work, folder):
        program, *args = shlex.split(command)
        variables = work.env | QUIET | {"DATASET": str(folder / "pairs.csv")}
        variables |= {"MODEL_URL": self.server.url, "PYTHONPATH": str(folder)}
        variables["PROMPTFOO_CONFIG_DIR"] = tempfile.mkdtemp(dir=folder)
        return timed([self.bins[name] / program, *args], folder, variables, bytecode=self.bytecode)

    def measure(self, name, work, folder):
        tool, server = TOOLS[name], self.server
        shutil.rmtree(folder / "outputs", ignore_errors=True)
        if "demo/" in tool.command and not (folder / "demo").exists():
            self.run("arena init demo", "arena", work, folder)
            (folder / "demo/evalsuites/test_it.py").write_text("def test_it(): pass")
        if name in READERS:
            if not (folder / "stored").exists():
                self.run(f"{ARENA} --output_dir stored", "arena", work, folder)
                other = "--output_dir other --agent_path picker.py:other_agent"
                self.run(f"{ARENA} {other}", "arena", work, folder)
            shutil.copytree(folder / "stored", folder / "outputs")
        server.requests = server.most_in_flight = 0
        timing = self.run(tool.command, tool.environment, work, folder)
        assert tool.prints.format(half=work.samples // 2) in timing.output, timing.output[-2000:]
        if name in JUDGED:
            assert (server.requests, server.most_in_flight <= 200) == (2 * work.samples, True), name
        if tool.prints == OURS or name == EVALUATE:
            report = json.loads((folder / "outputs/run/report.json").read_text())
            assert (report[report["score_key"]], report["total"]) == (0.5, work.samples)
        return timing.seconds, timing.megabytes


def targets(seconds, megabytes):
    """Each target as its description, the figure, the most that it may be, and any floor."""
    for work, ours, other, limit in RATIOS:
        if (work, ours) in seconds and (work, other) in seconds:
            figure, floor = (
                seconds.get((work, tool), 0) / seconds[work, other]
                for tool in (ours, FLOORS.get(ours))
            )
            yield f"{work}: {ours} over {other}", figure, limit, floor
    sizes = [seconds.get((work, EVALUATE)) for work in ("1m-short", "100k-short")]
    if all(sizes):
        yield "1m-short over 100k-short", sizes[0] / sizes[1], 12, 0
    for tool, limit in OVER_THE_IDEAL.items():
        if ("slow", tool) in seconds:
            yield f"slow: {tool} over the ideal 10 s", seconds["slow", tool] / 10, limit, 0
    for key, limit in MEGABYTES.items():
        if key in megabytes:
            yield f"{': '.join(key)}, in MB", megabytes[key], limit, 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=f"any of {', '.join(WORK)}; default: all")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--envs", type=Path, default=ENVIRONMENTS)
    parser.add_argument("--without", nargs="+", default=(), help="tools whose names start so")
    parser.add_argument("--no-bytecode", action="store_true", help="set PYTHONDONTWRITEBYTECODE")
    options = parser.parse_args()
    chosen = {name: WORK[name] for name in options.work or WORK}
    for work in chosen.values():
        work.tools = [tool for tool in work.tools if not tool.startswith(tuple(options.without))]
    needed = {TOOLS[tool].environment for work in chosen.values() for tool in work.tools}
    bins = {name: environment(name, options.envs) for name in needed}
    for folder in bins.values() if options.no_bytecode else ():
        forget_rewritten_modules(folder)

    seconds, megabytes, bench = {}, {}, Bench(bins, ModelServer(), not options.no_bytecode)
    print("| Work | Tool | Seconds | Range | MB |\n|---|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, work in chosen.items():
            folder = Path(scratch, name)
            prepare(work, folder, bench.server.url)
            runs = {tool: [] for tool in work.tools}
            for _ in range(options.runs * (5 if work.samples < 100 else 1)):
                for tool in work.tools:
                    runs[tool].append(bench.measure(tool, work, folder))
            for tool, results in runs.items():
                times, sizes = zip(*results, strict=True)
                seconds[name, tool], megabytes[name, tool] = map(statistics.median, (times, sizes))
                figures = f"{seconds[name, tool]:.2f} | {min(times):.2f} to {max(times):.2f}"
                print(f"| {name} | {tool} | {figures} | {megabytes[name, tool]:.0f} |", flush=True)

    print("\n| Target | Measured | At most | Floor | |\n|---|---:|---:|---:|---|")
    found = list(targets(seconds, megabytes))
    for about, figure, limit, floor in found:
        verdict, least = "met" if figure <= limit else "MISSED", f"{floor:.3g}" if floor else ""
        print(f"| {about} | {figure:.3g} | {limit:.3g} | {least} | {verdict} |")
    sys.exit(any(figure > limit for _, figure, limit, _ in found))


if __name__ == "__main__":
    main()
