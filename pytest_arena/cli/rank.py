import json
from pathlib import Path

import click

from pytest_arena.cli.showing import show
from pytest_arena.reports.battles import battle_lines, rank_votes
from pytest_arena.reports.votes import read_votes
from pytest_arena.text import printable


@click.command("rank")
@click.option(
    "--battles",
    required=True,
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="A table of votes, with the columns model_a, model_b and winner.",
)
@click.option("--cluster", metavar="COLUMN", help="Votes that share this value go together.")
@click.option("--length-control", is_flag=True, help="Rate as if the answers were equally long.")
@click.option("--json", "as_json", is_flag=True, help="Print the leaderboard as JSON.")
def command(battles: Path, cluster: str | None, length_control: bool, as_json: bool) -> None:
    """Rank models by votes between pairs of them.

    A rank is a range, which holds every place that the evidence leaves open.
    """
    votes, notes = read_votes(battles, cluster, length_control)
    for note in notes:
        click.secho(printable(note), fg="yellow", err=True)
    found = rank_votes(votes)
    if as_json:
        click.echo(json.dumps(found, indent=2, allow_nan=False))
    else:
        show(battle_lines(found))
