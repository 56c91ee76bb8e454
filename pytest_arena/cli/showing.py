"""Printing summaries."""

from collections.abc import Iterable
from pathlib import Path

import click

from pytest_arena.domains.base import Domain
from pytest_arena.reports.summary import Line, two_columns
from pytest_arena.store.run import Run
from pytest_arena.store.stored import open_run
from pytest_arena.text import printable

_COLOURS = {"": None, "good": "green", "bad": "red", "warning": "yellow"}


def show(lines: Iterable[Line]) -> None:
    for line in lines:
        click.secho(
            printable(two_columns(line)), fg=_COLOURS[line.tone], bold=line.topic == "score"
        )


def open_noted(path: Path, domain: Domain | None = None) -> Run:
    """Open a run, and say what was passed over in it."""
    run = open_run(path, domain)
    for note in run.notes:
        click.secho(printable(note), fg="yellow", err=True)
    return run
