"""A small user's project, and what a pytest run in it leaves behind."""

import csv
import importlib
import io
import json
import os
import sys
import textwrap
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest

SHIPPED_SUITES = Path(__file__).parents[1] / "evalsuites"
# The first collects all this process's garbage, twice a run.
WITHOUT_SLOW_PLUGINS = [
    f"-pno:{name}" for name in ("unraisableexception", "doctest", "legacypath", "pastebin")
]

# Every call is logged, so that tests can count them across processes.
AGENT = """
import asyncio, os, sys, time
from pathlib import Path

def log(inputs):
    with Path(__file__).with_name("calls.log").open("a") as file:
        file.write(inputs["text"].split()[0] + "\\n")
    number, right = inputs["text"].split()
    return int(number), right, {{"yes": "no", "no": "yes"}}[right]

{prefix}def agent(inputs):
    number, right, wrong = log(inputs)
{body}
"""


@dataclass
class Ran:
    result: pytest.RunResult
    folder: Path
    junit_file: Path

    @property
    def code(self):
        return self.result.ret

    @property
    def text(self):
        return f"{self.result.stdout}\n{self.result.stderr}"

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    @property
    def cases(self):
        """Each JUnit case's name, with passed, failure, error or skipped."""
        cases = list(ElementTree.parse(self.junit_file).iter("testcase"))
        kinds = ("failure", "error", "skipped")
        found = {
            case.get("name"): next((c.tag for c in case if c.tag in kinds), "passed")
            for case in cases
        }
        assert len(found) == len(cases), "a case is reported twice"
        return found


class Project:
    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path
        self.runs = 0

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def table(self, name, rows):
        path = self.write(name, "")
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return path

    def shipped(self, *names):
        """Copy shipped suite files into the project."""
        for name in names:
            self.write(f"evalsuites/{name}.yaml", (SHIPPED_SUITES / f"{name}.yaml").read_text())

    def quiz(self, size=10, agent="return right", name="quiz", **settings):
        """A yes-or-no suite. The agent's body sees `number`, `right` and `wrong`."""
        labels = ["yes", "no"] * size
        rows = [{"id": n, "text": f"{n} {labels[n]}", "label": labels[n]} for n in range(size)]
        self.table("quiz.csv", rows)
        self.agent(agent)
        self.suite(name, **settings)

    def suite(self, name="quiz", **settings):
        keys = {
            "domain": "classification",
            "dataset": "../quiz.csv",
            "id_column": "id",
            "input_columns": ["text"],
            "label_column": "label",
            "agent": "../agent.py",
        } | settings
        lines = [
            f"{key}: {json.dumps(value)}\n" for key, value in keys.items() if value is not None
        ]
        self.write(f"evalsuites/{name}.yaml", "".join(lines))

    def agent(self, body):
        prefix = "async " if "await " in body else ""
        body = textwrap.indent(textwrap.dedent(body), "    ")
        self.write("agent.py", AGENT.format(prefix=prefix, body=body))

    def take_calls(self):
        """The numbers of the samples asked since the last look, sorted."""
        log = self.path / "calls.log"
        calls = sorted(map(int, log.read_text().split())) if log.exists() else []
        log.unlink(missing_ok=True)
        return calls

    def run_here(self, *args, keep_modules=False, **options):
        """As `run`, but in this process, which is much quicker. xdist's workers are still real."""
        runner = partial(self.pytest_here, keep_modules=keep_modules)
        return self.run(*args, runner=runner, **options)

    def pytest_here(self, *args, timeout=None, keep_modules=False):
        out, before = io.StringIO(), list(sys.path)
        options = ["--capture=sys", f"--basetemp={self.path}-tmp", *WITHOUT_SLOW_PLUGINS]
        # Given by name, each would be looked for in every installed package.
        names = filter(None, os.environ.get("PYTEST_PLUGINS", "").split(","))
        plugins = list(map(importlib.import_module, names))
        try:
            with redirect_stdout(out), redirect_stderr(out):
                code = pytest.main([*options, *map(str, args)], plugins)
        finally:
            sys.path[:] = before
            for name, module in [] if keep_modules else list(sys.modules.items()):
                if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(self.path)):
                    del sys.modules[name]
        print(out.getvalue())
        return pytest.RunResult(code, out.getvalue().splitlines(), [], 0)

    def run(self, *args, target="evalsuites", resume=None, timeout=120, runner=None):
        """Run pytest into a new run folder, or into that of the run to `resume`."""
        self.runs += 1
        folder = resume.folder if resume else self.path / "outputs" / f"run{self.runs}"
        place = f"--arena-resume-from={folder}" if resume else f"--arena-run-id={folder.name}"
        junit = self.path / f"junit{self.runs}.xml"
        result = (runner or self.pytester.runpytest_subprocess)(
            target, place, f"--junitxml={junit}", *map(str, args), timeout=timeout
        )
        return Ran(result, folder, junit)


def without_timings(report):
    usage = {key: value for key, value in report["usage"].items() if key != "latency"}
    return report | {"usage": usage, "run": None}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.01)
