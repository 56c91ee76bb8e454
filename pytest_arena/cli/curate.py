"""`arena curate`: get a benchmark's data ready to run."""

from pathlib import Path

import click

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.text import printable
from pytest_arena.domains.tabular import DEFAULT_DATA_DIR, TableDomain
from pytest_arena.suites import suite_named
from pytest_arena.suites.defaults import default_folder
from pytest_arena.suites.values import RawValue


@click.command("curate")
@click.argument("domain")
@click.option(
    "--source",
    metavar="HUB_ID_OR_PATH",
    help="A hub dataset, a file, a folder or a URL. Default: where the benchmark is published.",
)
@click.option("--encoding", metavar="NAME", help="The source's encoding, if it is not UTF-8.")
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default=lambda: default_folder("data_dir") or DEFAULT_DATA_DIR,
    show_default=f"{DEFAULT_DATA_DIR}, or pyproject.toml's data_dir",
    help="The files go into a folder of the domain's name in here.",
)
@click.option(
    "--ids",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Rebuild the splits of this dataset_filtered_100_ids.json, in its order.",
)
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Seeds the draw."
)
def command(
    domain: str,
    source: str | None,
    encoding: str | None,
    data_dir: Path,
    ids: Path | None,
    seed: int,
) -> None:
    """Download, filter and split a domain's data.

    Earlier files are replaced only once all the new ones are whole.
    """
    overrides = {}
    if encoding is not None:
        if source is None:
            raise ArenaError("--encoding is for a table of your own. Name one with --source.")
        overrides["encoding"] = RawValue(encoding, "--encoding", Path.cwd())
    chosen = suite_named(domain, overrides).domain
    if encoding is not None and not isinstance(chosen, TableDomain):
        raise ArenaError(f"{chosen.name} reads no table. Leave out --encoding.")
    said = chosen.curate(source=source, data_dir=data_dir, ids=ids, seed=seed)
    click.echo(printable(said))
