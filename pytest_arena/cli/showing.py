"""Printing summaries."""

from collections.abc import Iterable

import click

from pytest_arena.reports.summary import Line, two_columns
from pytest_arena.text import printable

_COLOURS = {"": None, "good": "green", "bad": "red", "warning": "yellow"}


def show(lines: Iterable[Line]) -> None:
    for line in lines:
        click.secho(
            printable(two_columns(line)), fg=_COLOURS[line.tone], bold=line.topic == "score"
        )
