"""Evaluating and comparing from Python. See docs/python.md."""

import os
import re
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from pytest_arena.analysis.comparison import compare_runs
from pytest_arena.analysis.report import Board
from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.garbage import fewer_collections
from pytest_arena.core.records import Json
from pytest_arena.core.text import printable
from pytest_arena.plan.making import make_plans
from pytest_arena.plan.plan import Plan
from pytest_arena.plan.unused import unused_settings
from pytest_arena.render.summary import Line, Published, Summary, two_columns
from pytest_arena.run.session import Ending, Session
from pytest_arena.schedule.protocol import Job
from pytest_arena.schedule.worker import Worker
from pytest_arena.store.opening import open_for_figures
from pytest_arena.store.run import Run
from pytest_arena.suites import Suite, build_suite, load_suite
from pytest_arena.suites.values import RawValue
from pytest_arena.suites.yaml_file import holds_rows
from pytest_arena.trial.loading import load_runners
from pytest_arena.usercode.debugger import breakpoints_for_trials
from pytest_arena.usercode.importing import Scope
from pytest_arena.usercode.sigterm import sigterm_as_ctrl_c

if TYPE_CHECKING:
    import pandas as pd

_OPTION = re.compile(r"--(?:arena-([a-z-]*[a-z])|(run_id|resume_from|output_dir|domain))\b")


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A run that `evaluate` made. It can stand wherever the path of its folder can."""

    #: The primary score. Of several entries, that of the first on the leaderboard.
    score: float
    #: What pytest's exit status would say.
    passed: bool
    #: The content of `report.json`.
    report: Json
    folder: Path
    _run: Run = field(compare=False)
    _summary: Summary = field(compare=False)
    #: Under `agents` or `matrix`, each entry's own run, in the leaderboard's order.
    entries: Mapping[str, "Evaluation"] = field(default_factory=dict, compare=False)

    def frame(self) -> "pd.DataFrame":
        """One row per trial, as `load_run` gives it."""
        from pytest_arena.render.frames import frame_of, frame_of_entries

        if self.entries:
            return frame_of_entries({name: each._run for name, each in self.entries.items()})
        return frame_of(self._run)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return "\n".join(printable(two_columns(line)) for line in self._summary.lines())

    def _repr_html_(self) -> str:
        summary, style = self._summary, 'style="text-align: left; white-space: pre-wrap"'
        lines = [line[:2] for line in (*summary.findings, *summary.examples, *summary.closing)]

        def row(cells: Sequence[str], headings: int) -> str:
            tags = ["th"] * headings + ["td"] * len(cells)
            return "".join(
                f"<{t} {style}>{escape(c)}</{t}>" for t, c in zip(tags, cells, strict=False)
            )

        tables = [[row(line, 1) for line in lines]]
        tables += [
            [row(top, len(top)), *(row(r, 0) for r in rest)] for top, *rest in summary.tables
        ]
        # Without these classes, a notebook sets what stands between two prices as mathematics.
        opening = '<table class="tex2jax_ignore mathjax_ignore">'
        return "".join(f"{opening}<tr>{'</tr><tr>'.join(rows)}</tr></table>" for rows in tables)


def evaluate(data: object = None, **settings: Any) -> Evaluation:
    """Run an evaluation, and write the run folder that pytest would.

    `data` is a suite file, a table's path, a DataFrame, a `datasets.Dataset` or a list of dicts.
    A domain that brings its own samples needs none. The keywords are suite keys, and a function or
    a class may stand wherever a suite would name one. Bad input raises `ArenaError`.
    """
    scope = Scope(sys.path)
    with _in_keywords(), fewer_collections():
        with scope:
            plans = make_plans(_suite_of(data, settings))
            source = plans[0].domain.source()
            if "use_fixtures" in settings:
                _warn("use_fixtures has no effect: evaluate() has no fixtures. Use `setup`")
            _warn(*unused_settings(*plans), *([source.note] if source.note else []))
        worker = Worker(load_runners(plans, scope), scope)
        with scope, breakpoints_for_trials(), sigterm_as_ctrl_c():
            ending = _run(plans, worker)
        if ending.summary is None or ending.problem:
            raise ArenaError(ending.problem)
    _warn(*(notice for each in ending.runs.values() for notice in each.run.passed_over))
    return evaluation_of(ending.summary, ending.folder, ending.runs)


def compare(old: str | os.PathLike[str], new: str | os.PathLike[str]) -> Json:
    """What `arena compare --json` prints. Each run is a folder, a report, or from `evaluate`."""
    with _in_keywords(), fewer_collections():
        if not all(isinstance(run, str | os.PathLike) for run in (old, new)):
            raise ArenaError("compare() takes two runs: folders, or what evaluate() returned.")
        before, after = open_for_figures([Path(old), Path(new)])
        _warn(*before.passed_over, *after.passed_over)
        names = f"{display_path(Path(old))} and {display_path(Path(new))}"
        return dict(compare_runs(before, after, names))


def evaluation_of(summary: Summary, folder: Path, runs: Mapping[str, Published]) -> Evaluation:
    report, entries = summary.report, {}
    if isinstance(report, Board):
        for name in (row["name"] for row in report.leaderboard if row["name"] in runs):
            entries[name] = evaluation_of(runs[name].summary, folder / name, {name: runs[name]})
    # An error may be all there is to see. Wrong answers are for the frame.
    errors = [line for line in summary.examples if line.tone == "bad"][:1]
    closing = [*summary.closing, Line("folder", display_path(folder))]
    brief = replace(summary, examples=errors, closing=closing)
    run = next(iter(runs.values())).run
    return Evaluation(report.score, report.passed, report.to_json(), folder, run, brief, entries)


def _suite_of(data: object, settings: Json) -> Suite:
    values = {key: RawValue(value, "evaluate()", Path.cwd()) for key, value in settings.items()}
    path = Path(data) if isinstance(data, str | os.PathLike) else None
    if path and path.suffix in (".yaml", ".yml") and not holds_rows(path):
        return load_suite(path, values)
    if data is not None:
        if "dataset" in values:
            raise ArenaError("evaluate() was given both data and dataset. Leave one out.")
        values["dataset"] = RawValue(data, "evaluate()", Path.cwd())
    return build_suite("", {}, values)


def _run(plans: Sequence[Plan], worker: Worker) -> Ending:
    jobs = [Job(plan.name, index) for index in range(len(plans[0].trials)) for plan in plans]
    session = Session({plan.name: plan for plan in plans}, jobs)
    session.attach(worker)
    try:
        with _status_line() as show:
            while not worker.wait_for(len(session.jobs), seconds=0.1):
                show(session.dispatcher.progress.line())
        if session.dispatcher.is_interrupted:
            raise KeyboardInterrupt
    except BaseException as error:
        session.finish("interrupted", _as_keywords)
        error.add_note(f"To continue, add resume_from={display_path(session.top)!r}.")
        raise
    return session.finish("it ended first", _as_keywords)[plans[0].owner]


@contextmanager
def _status_line() -> Iterator[Callable[[str], None]]:
    """Each text takes the place of the last, in a terminal or a notebook. A log gets none."""
    screen, width = sys.stderr, 0
    is_watched = "ipykernel" in sys.modules or (screen is not None and screen.isatty())
    room = shutil.get_terminal_size().columns - 1

    def show(text: str) -> None:
        nonlocal width
        if is_watched:
            text = printable(text)[:room]
            print(f"\r{text:{width}}", end="" if text else "\r", file=screen, flush=True)
            width = len(text)

    try:
        yield show
    finally:
        if width:
            show("")


def _as_keywords(message: str) -> str:
    """The engine's messages name pytest's options. Here the same settings are keywords."""
    return _OPTION.sub(lambda option: (option[1] or option[2]).replace("-", "_"), message)


@contextmanager
def _in_keywords() -> Iterator[None]:
    try:
        yield
    except ArenaError as error:
        raise type(error)(_as_keywords(str(error))) from None
    except OSError as error:
        raise ArenaError(str(error)) from None


def _warn(*notices: str) -> None:
    for notice in notices:
        warnings.warn(_as_keywords(notice), stacklevel=3)
