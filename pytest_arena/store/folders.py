"""Telling what a folder holds."""

from collections.abc import Iterable
from pathlib import Path

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import PREDICTIONS, display_path
from pytest_arena.core.text import safe_name
from pytest_arena.store.journal import JOURNAL, header_in

REPORT = "report.json"
#: Within a run's folder: the run that scored its baseline's answers again.
RESCORED = ".baseline"
#: What may stand in for a run folder, as a message lists it.
OTHER_TOOLS = (
    "an Inspect log, promptfoo's results in JSON, JSON Lines or YAML, "
    "lm-evaluation-harness's samples, or a Harbor job's folder"
)


def holds_one_run(folder: Path) -> bool:
    return (folder / JOURNAL).exists() or (folder / PREDICTIONS).exists()


def runs_at(folder: Path, pattern: str) -> list[Path]:
    found = (journal.parent for journal in folder.glob(f"{pattern}/{JOURNAL}"))
    return sorted(run for run in found if run.name != RESCORED)


def subruns(folder: Path) -> list[Path]:
    """The runs of suites and marked tests in a folder, and those of their entries."""
    own, deeper = runs_at(folder, "*"), runs_at(folder, "*/*")
    return sorted([*own, *(run for run in deeper if run.parent not in own)])


def entries_in(folder: Path) -> dict[str, list[Path]]:
    """The folders of entries right below this one, by the name of their suite or marked test."""
    found: dict[str, list[Path]] = {}
    for run in runs_at(folder, "*"):
        if entry := header_in(run).entry:
            found.setdefault(entry.of, []).append(run)
    return found


def entries_or_itself(path: Path) -> list[Path]:
    """A leaderboard's folder stands for its entries."""
    owners = {} if holds_one_run(path) else entries_in(path)
    return owners.popitem()[1] if len(owners) == 1 else [path]


def run_name(owner: str, entry: str) -> str:
    return f"{owner}/{entry}" if entry else owner


def find_run(folder: Path, names: Iterable[str]) -> Path:
    """The subfolder of the first of these runs that has one, or else the folder itself.

    An entry is matched with its namesake, or with the run that its suite made without entries.
    """
    for name in names:
        owner, _, entry = name.partition("/")
        own = folder / safe_name(owner)
        for place in (own / entry, folder / entry, own) if entry else (own,):
            if (place / JOURNAL).exists():
                return place
    return folder


def refuse_if_taken(folder: Path, otherwise: str) -> None:
    if holds_one_run(folder) or (folder / REPORT).exists() or subruns(folder):
        raise ArenaError(f"{display_path(folder)} already holds a run. {otherwise}")
