from pathlib import Path

import click

from pytest_arena.cli.showing import open_and_tell, show
from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import PREDICTIONS, display_path
from pytest_arena.domains import registry
from pytest_arena.render.publishing import publish, publish_index, publish_leaderboard
from pytest_arena.render.summary import Line, Published, Summary
from pytest_arena.store.folders import REPORT, entries_in, holds_one_run, subruns
from pytest_arena.store.journal import JOURNAL
from pytest_arena.suites import domain_of, suite_named


@click.command("report")
@click.option(
    "--domain",
    help="The run's domain. For a bare predictions.csv of your own table, its suite file.",
)
@click.option(
    "--dname",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The run folder, such as outputs/<run_id>.",
)
def command(domain: str | None, dname: Path) -> None:
    """Rebuild a run's reports from its journal, or from a bare predictions.csv.

    Exits 0 whatever the gate said.
    """
    folders = [dname] if holds_one_run(dname) else subruns(dname)
    if not folders:
        raise ArenaError(
            f"{display_path(dname)} has no {JOURNAL} and no {PREDICTIONS}. Name a run folder."
        )
    rebuilt = {folder: found for folder in folders if (found := _rebuild(folder, domain))}
    if not rebuilt:
        raise ArenaError(f"{display_path(dname)} holds no run of {domain}. Leave --domain out.")
    for parent in dict.fromkeys(folder.parent for folder in rebuilt if folder != dname):
        for members in entries_in(parent).values():
            # The one that ran last says which data the leaderboard is about.
            members.sort(key=lambda folder: -(folder / JOURNAL).stat().st_mtime)
            if entries := {folder.name: rebuilt[folder] for folder in members if folder in rebuilt}:
                _show(publish_leaderboard(parent, entries), parent)
    # A folder such as outputs holds runs that have nothing to do with each other.
    ids = {each.run.header.run.id for each in rebuilt.values()}
    if ids <= {dname.resolve().name, None} or (dname / REPORT).exists():
        publish_index(dname)


def _rebuild(folder: Path, name: str | None) -> Published | None:
    has_journal = (folder / JOURNAL).exists()
    is_suite_file = name is not None and name.endswith((".yaml", ".yml"))
    named = suite_named(name).domain if name and (is_suite_file or not has_journal) else None
    try:
        run = open_and_tell(folder, named)
    except ArenaError as error:
        if name in registry.GENERIC and not has_journal:
            hint = "Or name the suite file that says what the columns are: --domain NAME.yaml"
            raise ArenaError(f"{error} {hint}") from None
        raise
    if not run.has_answers:
        raise ArenaError(
            f"{display_path(folder / PREDICTIONS)} is of no known domain. Add --domain."
        )
    own_names = (run.header.domain, run.header.owner)
    if name and not named and registry.canonical(name) not in own_names:
        return None
    published = publish(run, named or domain_of(run, folder), folder, predictions=has_journal)
    _show(published.summary, folder)
    return published


def _show(summary: Summary, folder: Path) -> None:
    show([*summary.lines(), Line("report", display_path(folder / REPORT))])
