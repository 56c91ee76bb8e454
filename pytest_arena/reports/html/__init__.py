"""`report.html`: a page that holds its style, its script and as much of its data as is small."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pytest_arena.records import Json, Record, Sample, Trial
from pytest_arena.reports.html.breakdown import Breakdown
from pytest_arena.reports.html.listing import Listing
from pytest_arena.reports.html.overview import overview, skipped_suites, suite_card
from pytest_arena.reports.html.page import encode, write_page
from pytest_arena.reports.html.parts import Parts
from pytest_arena.reports.summary import Summary, two_columns
from pytest_arena.text import safe_name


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
    is_listed: bool = False,
    below: Sequence[str] = (),
) -> None:
    """`result` gives each trial's record, or None if it was not run.

    A run `is_listed` if the folder above its own has a page that links to it. `below` are the
    subfolders to which this page links: those of the marked tests that ran beside a lone suite.
    """
    records = [result(trial) for trial in trials]
    finished = [record for record in records if record]
    run = overview(summary, header, finished, highlights, interval=interval)
    run |= {"noun": noun, "page": path.name, "is_listed": is_listed, "below": below}
    breakdown = Breakdown(summary.report, finished)
    listing = Listing(summary.report, header, samples, trials, records, breakdown)
    parts = Parts(path)
    places = listing.add_to(parts)
    write_page(
        path,
        title=run["suite"],
        plain="\n".join(map(two_columns, summary.lines())),
        blocks={"run": encode(run | breakdown.shown), "parts": encode(places), **parts.blocks},
    )
    parts.remove_stale()


def write_index_page(path: Path, reports: Mapping[str, Json | None]) -> None:
    """For a folder of several runs: each subfolder's name, with its report if it has one."""
    suites = [
        {"folder": name, "page": path.name, "run": report and suite_card(report)}
        for name, report in reports.items()
    ]
    skipped = {
        name: why
        for report in filter(None, reports.values())
        for name, why in skipped_suites(report).items()
        if safe_name(name) not in reports  # a resume may have run it since
    }
    plain = "\n".join(f"{name}/{path.name}" for name in reports)
    blocks = {"suites": encode(suites), "skipped": encode(list(skipped.items()))}
    write_page(path, title="All suites", plain=plain, blocks=blocks)
