import json
from collections.abc import Sequence
from pathlib import Path

import click

from pytest_arena.analysis.history import Point, by_suite, history_of
from pytest_arena.analysis.listing import list_runs
from pytest_arena.cli.showing import tell
from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.settings import Settings
from pytest_arena.core.text import printable
from pytest_arena.render.history import cells_of, remarks_on
from pytest_arena.render.html.history import INDEX, write_history_page
from pytest_arena.store.folders import REPORT, holds_one_run
from pytest_arena.suites.defaults import default_folder

_COLOURS = {"better": "green", "worse": "red"}


@click.command("history")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the runs as JSON.")
def command(folder: Path | None, as_json: bool) -> None:
    """Show each suite's score over time, and write index.html.

    DIR holds the run folders; by default it is outputs, or pyproject.toml's output_dir.
    Each run's verdict is what `arena compare`
    would say against the comparable run before it.
    """
    outputs = folder or default_folder("output_dir") or Settings.output_dir
    name = display_path(outputs)
    if not outputs.is_dir():
        raise ArenaError(f"There is no folder {name}. Name the one that holds your run folders.")
    if holds_one_run(outputs) or (outputs / REPORT).exists():
        raise ArenaError(f"{name} is one run. Name the folder that holds your run folders.")
    runs, notices = list_runs(outputs)
    points = list(history_of(runs))
    tell(notices)
    if as_json:
        listed = {"runs": [point.to_json() for point in points]}
        click.echo(json.dumps(listed, indent=2, allow_nan=False))
    else:
        for suite, own in by_suite(points).items():
            _show(suite, own)
    write_history_page(outputs, points, notices)
    if not as_json:
        empty = "" if points else f"{name} holds no runs yet. "
        click.echo(printable(f"{empty}The page is {display_path(outputs / INDEX)}"))


def _show(suite: str, points: Sequence[Point]) -> None:
    rows = [
        [*cells_of(points[0]), ""],
        *([*cells_of(p).values(), "; ".join(remarks_on(p))] for p in points),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    click.secho(printable(suite), bold=True)
    for row in rows:
        text = printable("  ".join(map(str.ljust, row, widths)).rstrip())
        click.secho(f"  {text}", fg=_COLOURS.get(row[-2]))
    click.echo()
