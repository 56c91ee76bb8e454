from contextlib import closing
from pathlib import Path

import click

from pytest_arena.cli.showing import open_noted, show
from pytest_arena.engine.provenance import provenance
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.reports.publishing import publish
from pytest_arena.reports.summary import Line
from pytest_arena.store.ensemble import require_votable, write_ensemble
from pytest_arena.store.folders import REPORT, refuse_if_taken
from pytest_arena.store.journal import Journal
from pytest_arena.suites import domain_of
from pytest_arena.suites.values import to_json


@click.command("ensemble")
@click.argument("runs", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The run folder to write.",
)
def command(runs: tuple[Path, ...], out: Path) -> None:
    """Take a majority vote over the answers of several RUNS.

    Errors and invalid answers abstain. A tie goes to the earliest run listed.
    """
    members = [(path, open_noted(path)) for path in runs]
    require_votable(members)
    if len(members) < 2:
        raise ArenaError("A vote takes at least two runs.")
    refuse_if_taken(out, "Name another folder with --out.")
    domain = domain_of(members[0][1], runs[0])
    with closing(Journal(out)) as journal:
        about = {"run": provenance(out.name, Path.cwd())}
        write_ensemble(members, to_json(domain.settings, out), about, journal)
        summary = publish(journal.run, domain, out)
    rule = Line("ties", "go to the earliest run listed; errors and invalid answers abstain")
    show([*summary.lines(), rule, Line("report", display_path(out / REPORT))])
