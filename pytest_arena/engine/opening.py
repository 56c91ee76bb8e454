"""Starting or resuming a run. Whatever can be refused is refused before the first call."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_arena.domains.metrics import sample_scores
from pytest_arena.domains.tabular import PREDICTIONS
from pytest_arena.engine.plan import Plan, differences, identity
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.records import Json, Trial
from pytest_arena.store.journal import JOURNAL, Journal
from pytest_arena.store.pairing import also_changed, count_errors, require_same_data
from pytest_arena.store.run import Run
from pytest_arena.store.stored import changed_samples, open_run
from pytest_arena.text import count, first_few

IMPORTED = "predictions.imported.csv"


def make_header(plan: Plan, trials: Sequence[Trial], folder: Path) -> Json:
    """The plan's header, with the baseline's scores: reports then need nothing but the journal."""
    header = plan.header(folder)
    if (path := plan.settings.baseline) is None:
        return header
    try:
        baseline = open_run(path, plan.domain, plan.name)
    except ArenaError as error:
        raise ArenaError(f"The baseline cannot be used. {error}") from None
    planned = Run(header)
    for position, key in enumerate(dict.fromkeys(trial.sample_id for trial in trials)):
        planned.add_sample(plan.samples[key], position, plan.fingerprints[key])
    require_same_data(baseline, planned, f"The baseline {display_path(path)} and this run")
    needed = (trial for trial in baseline.trials() if trial.sample_id in planned.samples)
    if baseline.header.get("complete") is False or not all(map(baseline.result, needed)):
        raise ArenaError(
            f"The baseline {display_path(path)} did not finish all its samples, so a regression "
            "could pass unseen. Resume it, without early stopping."
        )
    records = baseline.results()
    errors = count_errors(records)
    if errors == len(records):
        raise ArenaError(
            f"The baseline {display_path(path)} has nothing but errors, so any agent would pass. "
            "Resume it."
        )
    found = {"path": display_path(path), "errors": errors, "scores": sample_scores(records)}
    return header | {"baseline": found | {"also_changed": also_changed(baseline, planned)}}


def open_journal(folder: Path, plan: Plan, header: Json, trials: list[Trial]) -> Journal:
    try:
        journal = Journal(folder)
        try:
            _begin(journal, plan, header, trials)
        except BaseException:
            journal.close()
            if not journal.path.stat().st_size:
                journal.path.unlink()
            raise
    except OSError as error:
        raise ArenaError(
            f"Cannot write to {display_path(folder)}: {error.strerror}. "
            "Make room there, or choose another folder with --output_dir."
        ) from None
    return journal


def _begin(journal: Journal, plan: Plan, header: Json, trials: list[Trial]) -> None:
    run, folder = journal.run, journal.path.parent
    if run.header and plan.settings.resume_from is None:
        raise ArenaError(
            f"{display_path(folder)} already holds a run. Continue it with --resume_from."
        )
    if not run.header and run.records:
        raise ArenaError(
            f"The first line of {display_path(folder / JOURNAL)} is damaged. Restore it."
        )
    # The import is repeated until it has once come to its end.
    foreign = (folder / PREDICTIONS).exists() and not run.order
    imported = plan.domain.restore(folder) if foreign else []
    earlier = Run() if foreign else run
    for position, (sample, _) in enumerate(imported):
        earlier.add_sample(sample, position, sample.fingerprint() if sample.inputs else "")

    current = ((sample, plan.fingerprints[key]) for key, sample in plan.samples.items())
    outdated = changed_samples(earlier, current) + [
        k for k in earlier.samples if k not in plan.samples
    ]
    changes = differences(identity(run.header), identity(header)) if run.header else []
    _refuse_changes(plan, folder, run, changes, outdated)
    if history := [*run.header.get("agent", {}).get("changed_on_resume", ()), *changes]:
        header = header | {"agent": header["agent"] | {"changed_on_resume": history}}

    journal.start(header)
    journal.drop_samples(outdated)
    if any(change.startswith("setting ") for change in changes):
        journal.reopen()
    stale = set(outdated)
    answers = {sample.id: record for sample, record in imported if sample.id not in stale}
    needed = {trial.sample_id for trial in trials} | run.samples.keys()
    needed |= {key for key, record in answers.items() if record}
    for position, (key, sample) in enumerate(plan.samples.items()):
        if key in needed:
            known = run.samples.get(key)
            if known and run.positions[key] == position and known == replace(sample, inputs={}):
                run.samples[key] = sample  # rather than a second copy of its text
            else:
                journal.add_sample(sample, position, plan.fingerprints[key])
    if foreign:
        shutil.copyfile(folder / PREDICTIONS, folder / IMPORTED)
    for key, record in answers.items():
        unjudged = record and record.outcome in ("not_run", "error") and record.prediction
        if record and unjudged:
            state = {"value": record.prediction}
            journal.add_checkpoint(Trial(key), plan.domain.answer_checkpoint, state)
        elif record:
            journal.add_record(record.assign(plan.samples[key], Trial(key)))
    journal.select(trials)


def _refuse_changes(
    plan: Plan, folder: Path, run: Run, changes: list[str], outdated: list[str]
) -> None:
    if run.header and run.header["domain"] != plan.domain.name:
        raise ArenaError(
            f"{display_path(folder)} is a run of {run.header['domain']}, not of "
            f"{plan.domain.name}. "
            f"Resume it with --domain {run.header['suite']}."
        )
    found = [f"the {change}" for change in changes]
    if outdated:
        found.append(f"{count(len(outdated), 'row')} of the data ({first_few(outdated)})")
    if found and not plan.settings.force_resume:
        raise ArenaError(
            f"Cannot resume {display_path(folder)}, because this changed: {'; '.join(found)}. "
            "Give the options of the first run, start a new run, or add --arena-force-resume to "
            "keep the finished answers to unchanged rows all the same."
        )
