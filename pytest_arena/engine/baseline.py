"""Reading the run that a gate compares with."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from pytest_arena.engine.plan import Plan
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.records import Json, Trial
from pytest_arena.reports.sections.comparison import as_baseline, old_trials
from pytest_arena.reports.sections.metrics import EXPENSES
from pytest_arena.store.listing import ListedRun, list_runs
from pytest_arena.store.pairing import require_same_data
from pytest_arena.store.run import Run
from pytest_arena.store.stored import open_run

LATEST = "latest"


def read_baseline(path: Path, plan: Plan, header: Json, trials: Sequence[Trial]) -> Json:
    """What a run's header keeps of its baseline, so that reports need nothing but the journal."""
    written = plan.suite.written.get("baseline")
    if written and written.value == LATEST and not os.path.lexists(path):
        path = _latest(plan, header["run"]["started"])
    name = f"The baseline {display_path(path)}"
    resumed = plan.settings.resume_from
    if resumed and path.resolve().is_relative_to(resumed.resolve()):
        raise ArenaError(f"{name} is the run itself, so the gate could not fail. Name another.")
    try:
        baseline = open_run(path, plan.domain, plan.name)
    except ArenaError as error:
        raise ArenaError(f"The baseline cannot be used. {error}") from None
    planned = Run(header)
    for position, key in enumerate(dict.fromkeys(trial.sample_id for trial in trials)):
        planned.add_sample(plan.samples[key], position, plan.fingerprints[key])
    require_same_data(baseline, planned, f"{name} and this run")
    needed = (trial for trial in baseline.trials() if trial.sample_id in planned.samples)
    if baseline.header.get("complete") is False or not all(map(baseline.result, needed)):
        raise ArenaError(
            f"{name} did not finish all its samples, so a regression could pass unseen. "
            "Resume it, without early stopping."
        )
    kept = as_baseline(
        baseline, planned, [g.metric for g in plan.suite.gates if g.metric in EXPENSES]
    )
    if kept["errors"] == len(baseline.results()):
        raise ArenaError(f"{name} has nothing but errors, so any agent would pass. Resume it.")
    return {"path": display_path(path)} | kept | {"trials": old_trials(baseline)}


def _latest(plan: Plan, now: str) -> Path:
    """The suite's newest run that is finished and whole, and whose gates did not fail."""
    outputs, resumed, hint = plan.settings.output_dir, plan.settings.resume_from, ""
    names = (plan.name, plan.owner)  # an entry follows on from its suite's runs without entries
    for run in (run for run in reversed(_runs_in(outputs, now)) if run.suite in names):
        # The first release did not record a selection, so its runs are told by their size.
        is_part = run.partial or (run.data == plan.data_digest and run.size < len(plan.samples))
        faults = {
            "is the run itself": resumed and run.folder.resolve().is_relative_to(resumed.resolve()),
            "is unfinished": not run.is_finished,
            "is partial": is_part,
            "failed its gates": run.passed is False,
            "has errors, and no gate that allows them": run.errors and run.passed is None,
        }
        if not (fault := next(filter(faults.get, faults), None)):
            return run.folder
        hint = hint or f" The newest, {display_path(run.folder)}, {fault}."
    raise ArenaError(
        f"The baseline is {LATEST}, but {display_path(outputs)} has no finished, whole run of "
        f"{plan.name} whose gates did not fail.{hint} Run all its samples once without a "
        "baseline, or name a run's folder."
    )


@lru_cache(maxsize=1)
def _runs_in(outputs: Path, now: str) -> list[ListedRun]:
    """Suites that start together have the same `now`, and so share one look at the folder."""
    return list_runs(outputs).runs
