import shlex
from pathlib import Path

import click

from pytest_arena.analysis.labelling import Sheet
from pytest_arena.cli.showing import open_journal, show
from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.text import count
from pytest_arena.data.sheets import SUFFIXES, write_sheet
from pytest_arena.render.summary import Line


@click.command("label")
@click.argument("run", type=click.Path(path_type=Path))
@click.option("--scorer", required=True, help="The scorer to check.")
@click.option(
    "-n", "size", type=click.IntRange(min=1), default=100, show_default=True, help="How many."
)
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The .csv or .xlsx file to write.",
)
@click.option("--seed", type=int, default=0, help="Another seed draws other answers.")
def command(run: Path, scorer: str, size: int, out: Path, seed: int) -> None:
    """Draw answers of RUN at random, for a person to mark.

    The sheet does not show the scorer's verdicts. Once it is filled in, give it to `arena
    calibrate`.
    """
    name = display_path(out)
    if out.suffix.lower() not in SUFFIXES:
        raise ArenaError(f"{name} would be no spreadsheet. End its name in .csv or .xlsx.")
    if out.exists():
        raise ArenaError(f"{name} already exists, and may hold labels. Name another with --out.")
    with open_journal(run) as journal:
        rows, draw = Sheet(journal.run, scorer).draw(size, seed)
        cut = write_sheet(out, list(rows[0]), rows)
        journal.add_draw(draw)
    lines = [Line("drawn", f"{len(rows):,} of {count(draw.among, 'answer')}, into {name}")]
    if cut:
        text = f"the middle of {count(cut, 'cell')} is left out, since Excel holds no more"
        lines.append(Line("caution", text, "warning"))
    words = ["arena", "calibrate", display_path(run), "--scorer", scorer, "--labels", name]
    steps = "write yes or no in the column `human`, from the top down, and then run"
    show([*lines, Line("next", steps), Line("", shlex.join(words))])
