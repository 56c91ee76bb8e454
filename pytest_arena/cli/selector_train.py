"""`arena selector train`: from a built dataset to a selector file."""

import shlex
from pathlib import Path

import click

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, write_json
from pytest_arena.core.text import count, first_few, printable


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

    require_scikit_learn()
    _check_places(dataset, out)
    _require_ready(dataset)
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


def _check_places(dataset: Path, out: Path) -> None:
    from pytest_arena.selector import vocabulary
    from pytest_arena.selector.validation.dataset import Files

    needed = [
        dataset / "suite",
        dataset / vocabulary.SPLITS_FILE,
        *filter(None, Files.within(dataset)),
    ]
    if missing := [path.name for path in needed if not path.exists()]:
        state = f"lacks {first_few(missing)}" if dataset.is_dir() else "does not exist"
        raise ArenaError(
            f"{display_path(dataset)} {state}. Name a folder that `arena selector build` wrote."
        )
    own = {path.resolve() for path in (*needed, dataset / vocabulary.METADATA)}
    if own & {out.resolve(), out.resolve().parent}:
        raise ArenaError(f"{display_path(out)} would damage the dataset. Choose another --out.")


def _require_ready(dataset: Path) -> None:
    """The files are checked as they are now, whatever a stored report says of them."""
    from pytest_arena.selector.validation import report
    from pytest_arena.selector.validation.dataset import Dataset, Files

    result = report.validate(Dataset(Files.within(dataset)), relative_to=dataset)
    if result["verdict"] == "not_ready":
        click.echo(printable(f"{report.summary(result)} Nothing was trained."), err=True)
        raise SystemExit(1)
