"""Reading the run that a gate compares with."""

from collections.abc import Sequence
from pathlib import Path

from pytest_arena.engine.plan import Plan
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.records import Json, Trial
from pytest_arena.reports.comparison import as_baseline
from pytest_arena.reports.metrics import EXPENSES
from pytest_arena.store.pairing import require_same_data
from pytest_arena.store.run import Run
from pytest_arena.store.stored import open_run


def read_baseline(path: Path, plan: Plan, header: Json, trials: Sequence[Trial]) -> Json:
    """What a run's header keeps of its baseline, so that reports need nothing but the journal."""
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
    return {"path": display_path(path)} | kept
