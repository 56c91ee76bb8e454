from contextlib import closing
from pathlib import Path

import click

from pytest_arena.cli.showing import open_and_tell, show
from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, write_text
from pytest_arena.render.publishing import publish
from pytest_arena.render.summary import Line
from pytest_arena.run.provenance import provenance
from pytest_arena.store.ensemble import require_votable, saved_score_file, write_ensemble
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

    Errors and invalid answers abstain. A tie goes to the earliest run listed. With --out inside a
    gen_<genid> folder, get_saved_score(type="ensemble") reads the vote's score.
    """
    members = [(path, open_and_tell(path)) for path in runs]
    require_votable(members)
    if len(members) < 2:
        raise ArenaError("A vote takes at least two runs.")
    refuse_if_taken(out, "Name another folder with --out.")
    domain = domain_of(members[0][1], runs[0])
    saved = saved_score_file(out, members, domain.facts)
    if saved.exists():
        raise ArenaError(f"{display_path(saved)} holds an earlier vote. Move it away first.")
    with closing(Journal(out)) as journal:
        about = provenance(out.name, Path.cwd())
        write_ensemble(members, to_json(domain.settings, out), about, journal)
        summary = publish(journal.run, domain, out).summary
    write_text(saved, (out / REPORT).read_text(encoding="utf-8"))
    rule = Line("ties", "go to the earliest run listed; errors and invalid answers abstain")
    files = [Line("report", display_path(out / REPORT)), Line("copy", display_path(saved))]
    show([*summary.lines(), rule, *files])
