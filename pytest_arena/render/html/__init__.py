"""`report.html`: a page that holds its style, its script and as much of its data as is small."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pytest_arena.core.records import Json, Record, Sample, Trial
from pytest_arena.core.text import safe_name
from pytest_arena.render.html.breakdown import Breakdown
from pytest_arena.render.html.leaderboard import leaderboard_card
from pytest_arena.render.html.listing import Listing
from pytest_arena.render.html.overview import overview, skipped_suites, suite_card
from pytest_arena.render.html.page import NO_LINKS, Links, encode, write_page
from pytest_arena.render.html.parts import Parts
from pytest_arena.render.summary import Summary, two_columns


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
    links: Links = NO_LINKS,
) -> None:
    """`result` gives each trial's record, or None if it was not run."""
    records = [result(trial) for trial in trials]
    finished = [record for record in records if record]
    run = overview(summary, header, finished, highlights, interval=interval)
    run |= {"noun": noun, "page": path.name, **links._asdict()}
    breakdown = Breakdown(summary.report, finished)
    listing = Listing(summary.report, header, samples, trials, records, breakdown)
    parts = Parts(path)
    write_page(
        path,
        title=run["suite"],
        plain="\n".join(map(two_columns, summary.lines())),
        blocks={"run": encode(run | breakdown.shown), **listing.write(parts)},
    )
    parts.remove_stale()


def write_index_page(
    path: Path, reports: Mapping[str, Json | None], leaderboards: Mapping[str, Json]
) -> None:
    """`reports` are by subfolder, which for an entry is `suite/entry`. One may be missing."""
    cards: dict[str, Json] = {}
    for name, report in reports.items():
        folder, _, entry = name.partition("/")
        if not entry:
            cards[folder] = {"run": report and suite_card(report)}
        elif folder not in cards:
            board = leaderboards.get(folder)
            rows = board["leaderboard"] if board else ()
            own = [reports.get(f"{folder}/{row['name']}") for row in rows]
            cards[folder] = {"run": board and leaderboard_card(board, own)}
    skipped = {
        name: why
        for report in filter(None, reports.values())
        for name, why in skipped_suites(report).items()
        if name not in reports and safe_name(name) not in cards  # a resume may have run it since
    }
    suites = [{"folder": folder, "page": path.name} | card for folder, card in cards.items()]
    plain = "\n".join(f"{folder}/{path.name}" for folder in cards)
    blocks = {"suites": encode(suites), "skipped": encode(list(skipped.items()))}
    write_page(path, title="All suites", plain=plain, blocks=blocks)
