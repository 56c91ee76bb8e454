from pathlib import Path

import click

from pytest_arena.analysis.comparison import compare_runs
from pytest_arena.analysis.notices import comparison_notices
from pytest_arena.cli.showing import show, show_json, tell
from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.garbage import no_collections
from pytest_arena.render.summary import Line, aligned, comparison_lines, notice_lines
from pytest_arena.render.tables import comparison_tables
from pytest_arena.store.opening import open_for_figures, open_runs


@click.command("compare")
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the whole comparison as JSON.")
@click.option(
    "--html",
    "page",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a page with each sample's old and new answer side by side.",
)
@no_collections()
def command(old: Path, new: Path, as_json: bool, page: Path | None) -> None:
    """Say whether the run NEW is better than OLD, sample by sample.

    Each is a run folder, its report.json, a baseline file, or the results of Inspect, promptfoo,
    lm-evaluation-harness or Harbor. Exits 1 if NEW's primary score is significantly worse, or if
    a run is unfinished. Metrics and slices are reported too, with Holm's correction.
    """
    if page and page.suffix.lower() not in (".html", ".htm"):  # nor overwrite a run's own file
        raise ArenaError(f"--html takes a name that ends in .html, not {display_path(page)}.")
    old_run, new_run = (open_runs if page else open_for_figures)([old, new])
    tell([*old_run.passed_over, *new_run.passed_over])
    comparison = compare_runs(old_run, new_run, f"{display_path(old)} and {display_path(new)}")
    if page:
        from pytest_arena.render.html.comparing import write_comparison_page

        try:
            write_comparison_page(page, old_run, new_run, comparison, (old, new))
        except OSError as error:
            raise ArenaError(
                f"Cannot write {display_path(page)}: {error.strerror}. Name another file."
            ) from None
    if as_json:
        show_json(comparison)
    else:
        scale = new_run.header.scale
        show(comparison_lines(comparison, scale) + notice_lines(comparison_notices(comparison)))
        for table in comparison_tables(comparison, scale):
            show([Line("", ""), *aligned(table)])
        show([Line("page", display_path(page))] if page else [])
    if comparison["verdict"] == "worse" or comparison["unfinished"]:
        raise SystemExit(1)
