"""A majority vote over several runs, as a run of its own."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

from pytest_arena.domains.base import Domain
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.records import Usage
from pytest_arena.store.journal import Journal
from pytest_arena.store.pairing import require_same_data
from pytest_arena.store.run import Run
from pytest_arena.store.voting import elect
from pytest_arena.suites.values import to_json
from pytest_arena.text import count

_GATE_SETTINGS = ("min_score", "baseline", "max_drop", "early_stop")


def require_votable(members: Sequence[tuple[Path, Run]]) -> None:
    for position, (path, run) in enumerate(members):
        if "can_ensemble" not in run.header:
            raise ArenaError(
                f"{display_path(path)} has scores but no answers. Name a whole run folder."
            )
        if not run.header["can_ensemble"]:
            raise ArenaError(
                f"{run.header['domain']} cannot be ensembled: its answers are not labels to vote "
                "on. `arena compare` sets two such runs side by side."
            )
        for other_path, other in members[:position]:
            require_same_data(other, run, f"{display_path(other_path)} and {display_path(path)}")


def write_ensemble(members: Sequence[tuple[Path, Run]], domain: Domain, journal: Journal) -> None:
    """Vote on every trial that any member has. A member that lacks it abstains."""
    first = members[0][1]
    settings = {
        k: v
        for k, v in to_json(domain.settings, journal.path.parent).items()
        if k not in _GATE_SETTINGS
    }
    agent = {
        "kind": "ensemble",
        "name": f"majority vote of {count(len(members), 'run')}",
        "runs": [display_path(path) for path, _ in members],
        "tie_rule": "the earliest run listed",
    }
    header = {k: v for k, v in first.header.items() if k not in ("baseline", "judged_by_test")}
    journal.start(header | {"agent": agent, "settings": settings})
    for _, run in members:
        for key in dict.fromkeys(trial.sample_id for trial in run.trials()):
            if key not in journal.run.samples:
                journal.add_sample(run.samples[key], run.positions[key], run.fingerprints[key])
    journal.select(sorted({trial for _, run in members for trial in run.trials()}))
    for trial in journal.run.trials():
        if ballots := [run.records[trial] for _, run in members if trial in run.records]:
            spent = reduce(Usage.plus, (ballot.usage for ballot in ballots))
            votes = {"votes": [ballot.prediction for ballot in ballots]}
            journal.add_record(replace(elect(ballots), usage=spent, details=votes))
