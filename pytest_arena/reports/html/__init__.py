"""`report.html`: one file that holds its data, its style and its script."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pytest_arena.records import Json, Record, Sample, Trial
from pytest_arena.reports.html.breakdown import Breakdown
from pytest_arena.reports.html.listing import Listing
from pytest_arena.reports.html.overview import overview, suite_card
from pytest_arena.reports.html.page import encode, size_of, write_page
from pytest_arena.reports.summary import Summary, two_columns

#: The files of a run folder that hold what the page leaves out.
_WHOLE = ("predictions.csv", "journal.jsonl")


def write_run_page(
    path: Path,
    summary: Summary,
    header: Json,
    samples: Mapping[str, Sample],
    trials: Sequence[Trial],
    result: Callable[[Trial], Record | None],
    *,
    highlights: Sequence[str],
    interval: bool,
    noun: str,
) -> None:
    """`result` gives each trial's record, or None if it was not run."""
    records = [result(trial) for trial in trials]
    finished = [record for record in records if record]
    run = overview(summary, header, finished, highlights, interval=interval)
    run |= {"noun": noun, "files": [name for name in _WHOLE if path.with_name(name).exists()]}
    breakdown = Breakdown(summary.report, finished)
    top = encode(run | breakdown.shown)
    listing = Listing(summary.report, header, samples, trials, records, breakdown)
    write_page(
        path,
        title=run["suite"],
        plain="\n".join(map(two_columns, summary.lines())),
        blocks={"run": top, **listing.blocks(size_of(top))},
    )


def write_index_page(path: Path, reports: Mapping[str, Json | None]) -> None:
    """For a folder of several runs: each subfolder's name, with its report if it has one."""
    suites = [
        {"folder": name, "page": path.name, "run": report and suite_card(report)}
        for name, report in reports.items()
    ]
    plain = "\n".join(f"{name}/{path.name}" for name in reports)
    write_page(path, title="All suites", plain=plain, blocks={"suites": encode(suites)})
