"""`arena selector import`: from real traces to source fixtures."""

from pathlib import Path

import click

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.text import count, printable


@click.command("import")
@click.argument(
    "traces", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="TRACE..."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="Where the source fixtures go.",
)
@click.option(
    "--cuts",
    type=click.IntRange(min=1),
    default=12,
    metavar="N",
    help="The most fixtures to cut from the traces of one task.",
)
def command(traces: tuple[Path, ...], out: Path, cuts: int) -> None:
    """Cut real traces into source fixtures.

    A TRACE is a file of conversations in OpenAI's or Anthropic's form, a trajectory of SWE-agent or
    mini-swe-agent, a run folder, or a folder of any of these.
    """
    from pytest_arena.selector.fixtures import write_missing
    from pytest_arena.selector.importing.cuts import fixtures_of
    from pytest_arena.selector.importing.files import read_traces

    read = list(read_traces(traces, _echo_skipped))
    if not read:
        raise ArenaError("No trace was found. `arena selector import --help` says what it reads.")
    made = {fixture.file_name: fixture for fixture in fixtures_of(read, cuts)}
    if not made:
        raise ArenaError(
            f"In {count(len(read), 'trace')}, no step uses a value from earlier on that its task "
            "does not give, so there is nothing to select. Import longer traces."
        )
    written = write_missing(out, {name: fixture.to_text() for name, fixture in made.items()})
    tasks = len({fixture.family for fixture in made.values()})
    left = f" Left {len(made) - written} as they were." if written < len(made) else ""
    click.echo(
        f"Read {count(len(read), 'trace')}, and wrote {count(written, 'fixture')} of "
        f"{count(tasks, 'task')} to {display_path(out)}.{left}\n"
        "Their labels are derived by rule. Masking can miss a secret: look before you share them."
    )


def _echo_skipped(what: str) -> None:
    click.echo(printable(f"Skipped {what}."), err=True)
