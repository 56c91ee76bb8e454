"""What commands print, also as they open a run."""

import json
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.text import printable
from pytest_arena.render.summary import Line, two_columns
from pytest_arena.store.folders import REPORT
from pytest_arena.store.journal import JOURNAL, Journal
from pytest_arena.store.opening import open_run
from pytest_arena.store.run import Run

if TYPE_CHECKING:
    from pytest_arena.domains.base import Domain

_COLOURS = {"": None, "good": "green", "bad": "red", "warning": "yellow"}


def show(lines: Iterable[Line]) -> None:
    for line in lines:
        click.secho(
            printable(two_columns(line)), fg=_COLOURS[line.tone], bold=line.topic == "score"
        )


def show_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def tell(notices: Iterable[str]) -> None:
    """They go to standard error, so that --json stays JSON."""
    for notice in notices:
        click.secho(printable(notice), fg="yellow", err=True)


def open_and_tell(path: Path, domain: "Domain | None" = None) -> Run:
    """Open a run, and say what was passed over in it."""
    run = open_run(path, domain)
    tell(run.passed_over)
    return run


def open_journal(path: Path) -> closing[Journal]:
    """Open a run in order to add to it."""
    folder = path if path.is_dir() else path.parent
    is_of_folder = path == folder or (path.exists() and path.name in (REPORT, JOURNAL))
    if not (is_of_folder and (folder / JOURNAL).exists()):
        open_run(path)  # which says best what else it is
        raise ArenaError(f"{display_path(path)} has no {JOURNAL}. Name the folder of a run.")
    return closing(Journal(folder))
