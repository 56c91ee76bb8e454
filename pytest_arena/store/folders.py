"""Telling what a folder holds."""

from pathlib import Path

from pytest_arena.domains.tabular import PREDICTIONS
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.store.journal import JOURNAL

REPORT = "report.json"


def holds_one_run(folder: Path) -> bool:
    return (folder / JOURNAL).exists() or (folder / PREDICTIONS).exists()


def subruns(folder: Path) -> list[Path]:
    return sorted(journal.parent for journal in folder.glob(f"*/{JOURNAL}"))


def refuse_if_taken(folder: Path, otherwise: str) -> None:
    if holds_one_run(folder) or (folder / REPORT).exists() or subruns(folder):
        raise ArenaError(f"{display_path(folder)} already holds a run. {otherwise}")
