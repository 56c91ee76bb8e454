"""Reading back the report that a folder holds."""

import json
from contextlib import suppress
from pathlib import Path

from pytest_arena.analysis.report import Board, Report
from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import read_text
from pytest_arena.core.records import Json
from pytest_arena.store.folders import REPORT
from pytest_arena.store.migrations import with_run_info

#: What reading may raise, since a report is a file that anything may have happened to.
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


def report_json(folder: Path) -> Json:
    return dict(json.loads(read_text(folder / REPORT)))


def stored_report(folder: Path) -> Report | Board | None:
    """None if it is missing or damaged."""
    with suppress(OSError, ArenaError, *DAMAGE):
        fields = report_json(folder)
        if "score_key" in fields:
            return Report.from_json(fields)
        board = Board.from_json(with_run_info(fields))
        for row in board.leaderboard:
            if isinstance(entry := stored_report(folder / row["name"]), Report):
                board.entries[row["name"]] = entry
        return board
    return None
