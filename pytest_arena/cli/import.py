# ruff: noqa: N999 (a command's module has its name)
from contextlib import closing
from pathlib import Path

import click

from pytest_arena.cli.showing import show
from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.version import VERSION
from pytest_arena.domains import registry
from pytest_arena.render.publishing import HTML, publish, publish_leaderboard
from pytest_arena.render.summary import Line
from pytest_arena.store.folders import OTHER_TOOLS, REPORT, refuse_if_taken
from pytest_arena.store.imports import read_imports
from pytest_arena.store.journal import Journal


@click.command("import")
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The run folder to write.",
)
@click.option(
    "--scorer",
    metavar="NAME",
    help="The scorer that gives the score. Default: promptfoo's success, or else the first.",
)
def command(file: Path, out: Path, scorer: str | None) -> None:
    """Write another tool's results as a run folder, with its page.

    FILE is an Inspect log, promptfoo's results, lm-evaluation-harness's samples or a Harbor job.
    `arena compare` and `arena rank` also take these as they are.
    """
    refuse_if_taken(out, "Name another folder with --out.")
    if not (imports := read_imports(file, scorer)):
        raise ArenaError(f"{display_path(file)} is of no known tool. Name {OTHER_TOOLS}.")
    domain, published = registry.default_domain(registry.SCORED), {}
    for name, each in imports.items():
        folder = out / name if name else out
        each.header.run.id, each.header.run.version = out.resolve().name, VERSION
        with closing(Journal(folder)) as journal:
            each.write(journal)
            published[name] = publish(journal.run, domain, folder)
    summary = published[name].summary if len(imports) == 1 else publish_leaderboard(out, published)
    show([*summary.lines(), Line("report", f"{display_path(out / REPORT)} (and {HTML})")])
