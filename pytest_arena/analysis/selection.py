"""Which part of the data a run's verdict is about."""

from pytest_arena.core.records import Json
from pytest_arena.core.text import count
from pytest_arena.store.run import Run


def selection_of(run: Run) -> Json:
    selected = {trial.sample_id for trial in run.selected - run.skipped} & run.samples.keys()
    skipped = {trial.sample_id for trial in run.skipped} - selected
    # A run that did not record it had at least as many as its last sample's place shows.
    seen = max(run.positions.values(), default=-1) + 1
    available = run.header.get("selection", {}).get("available", seen)
    return {"selected": len(selected), "available": available, "skipped": len(skipped)}


def describe_part(run: Run, selection: Json) -> str:
    """Such as "10 of 20 samples (picked by --lf)". Empty for a run on all its data."""
    reasons = accidents(run) + ["dropped from a race"] * bool(run.unraced)
    if shard := run.header.get("shard"):
        reasons.insert(0, "shard {index}/{count}".format_map(shard))
    ran = selection["selected"] - len({trial.sample_id for trial in run.unraced - run.skipped})
    if ran < selection["available"]:
        size = f"{ran:,} of {count(selection['available'], 'sample')}"
        reasons = [*run.header.get("selection", {}).get("limited_by", ()), *reasons]
    elif reasons:  # every sample is there, but not all its repeats
        planned = len(run.selected) + run.header.get("selection", {}).get("left_out", 0)
        size = f"{len(run.selected - run.skipped):,} of {count(planned, 'trial')}"
    else:
        return ""
    return f"{size} ({'; '.join(reasons)})" if reasons else size


def accidents(run: Run) -> list[str]:
    """How trials came to be left out that the suite itself asks for. A strict run has none."""
    chosen = run.header.get("selection", {})
    found = []
    if chosen.get("left_out"):
        found.append(f"picked by {chosen['left_out_by']}")
    if run.skipped:
        found.append(f"{len(run.skipped):,} skipped")
    return found
