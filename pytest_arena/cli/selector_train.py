"""`arena selector train`: from a built dataset to a selector file."""

import shlex
from pathlib import Path

import click

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, write_json
from pytest_arena.core.text import count, printable
from pytest_arena.selector.vocabulary import METADATA, SPLITS_FILE, SUITE_FOLDER


@click.command("train")
@click.option(
    "--dataset",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="A folder that `build` wrote.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="Where the selector goes, as JSON.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    help="The same seed gives the same bytes.",
)
def command(dataset: Path, out: Path, seed: int) -> None:
    """Fit a selector on a dataset's train split. Exits with 1 if the dataset is not ready."""
    from pytest_arena.selector.learning.training import require_scikit_learn, train
    from pytest_arena.selector.validation.checks import validate
    from pytest_arena.selector.validation.dataset import Dataset, Files, require_built

    require_scikit_learn()
    paths = [*require_built(dataset, SUITE_FOLDER, SPLITS_FILE), dataset / METADATA]
    if {path.resolve() for path in paths} & {out.resolve(), out.resolve().parent}:
        raise ArenaError(f"{display_path(out)} would damage the dataset. Choose another --out.")
    # The files are checked as they are now, whatever a stored report says of them.
    validation = validate(Dataset(Files.within(dataset)), relative_to=dataset)
    if validation.is_blocked:
        click.echo(printable(f"{validation.summary()} Nothing was trained."), err=True)
        raise SystemExit(1)

    selector = train(dataset, seed)
    write_json(out, selector.model_dump())
    about, name = selector.training, display_path(out)
    click.echo(
        f"Wrote {name}: {count(len(selector.weights), 'weight')}. Families: "
        f"{about['train_families']} to learn from, {about['validation_families']} to tune on, "
        f"where it scores {about['validation_quality']:.3f}. To score it on the test split:\n"
        "  pytest evalsuites --domain coding_continuation --arena-split test "
        + shlex.join([f"--arena-dataset={display_path(dataset)}", f"--arena-selector={name}"])
    )
