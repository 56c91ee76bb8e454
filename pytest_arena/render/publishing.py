"""Writing a run folder's reports."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, takewhile
from pathlib import Path

from pytest_arena.analysis.notices import why_failed
from pytest_arena.analysis.report import FORMAT_VERSION, Board, Report
from pytest_arena.analysis.reporting import report_of
from pytest_arena.analysis.stored import stored_report
from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import PREDICTIONS, read_text, write_json, write_text
from pytest_arena.core.masking import mask
from pytest_arena.core.records import Json
from pytest_arena.core.text import safe_name
from pytest_arena.domains.base import Domain
from pytest_arena.render.html import write_index_page, write_run_page
from pytest_arena.render.html.overview import Look
from pytest_arena.render.html.page import HISTORY, Links, address_of, is_history
from pytest_arena.render.leaderboard import closing_of, findings_of, tables_of_entries
from pytest_arena.render.markdown import (
    broken_samples,
    comment,
    comment_on_all,
    failures_to_show,
    own_comment,
)
from pytest_arena.render.predictions import write_predictions
from pytest_arena.render.summary import Published, Summary, build_summary
from pytest_arena.store.failures import failures_in
from pytest_arena.store.folders import REPORT, entries_in, holds_one_run, subruns
from pytest_arena.store.header import SkippedSuite
from pytest_arena.store.journal import JOURNAL, read_journal
from pytest_arena.store.run import Run
from pytest_arena.usercode.importing import describe_failure

HTML = "report.html"
MARKDOWN = "summary.md"
_ERRORS = 3
#: The keys of a run's report that the report of the folder above repeats.
_IN_AN_INDEX = (
    *("domain", "score_key", "complete", "counts", "gate", "selection", "partial", "dropped"),
    "shard",
)


def publish(
    run: Run,
    domain: Domain,
    folder: Path,
    *,
    predictions: bool = True,
    reword: Callable[[str], str] = str,
) -> Published:
    """Write the reports, the most needed first. A foreign run keeps its own `predictions`."""
    try:
        return _publish(run, domain, folder, predictions, reword)
    except (ArenaError, OSError):
        raise
    except Exception as error:  # a user's own domain
        raise ArenaError(describe_failure(error)) from None


def _publish(
    run: Run, domain: Domain, folder: Path, predictions: bool, reword: Callable[[str], str]
) -> Published:
    records = run.results()
    run.notices = list(map(reword, run.notices))
    report = report_of(run, domain, records)
    write_json(folder / REPORT, fields := report.to_json())
    if predictions:
        write_predictions(run, folder / PREDICTIONS)
        domain.export(folder, run.samples, records)
    look = Look(mask(list(domain.highlights(fields))), domain.interval, domain.item_noun)
    summary = build_summary(report, records, look.highlights, interval=look.interval)
    broken = broken_samples(report, run.header.baseline, records)
    _write_comment(folder, report, comment(summary, broken))
    links = _links_of(folder, report)
    if run.header.entry:
        links = links._replace(above="Leaderboard")
    write_run_page(folder / HTML, Published(run, report, summary), look, links)
    return Published(run, report, summary)


def publish_leaderboard(folder: Path, entries: Mapping[str, Published]) -> Summary:
    """Write the reports that stand above the entries' folders. The newest entry comes first."""
    # This loads NumPy, as ranking does.
    from pytest_arena.analysis.ranking.building import board_of
    from pytest_arena.render.html.leaderboard import write_leaderboard_page

    runs = {name: entry.run for name, entry in entries.items()}
    board = board_of(runs, {name: entry.report for name, entry in entries.items()})
    errors = [
        line._replace(text=f"{name}: {line.text}")
        for name in board.entries
        for line in entries[name].summary.examples
        if line.topic == "error"
    ]
    rows, scale = board.leaderboard, board.scale
    findings = findings_of(rows, board.head_to_head, scale, board.cautions, board.partial)
    tables = tables_of_entries(rows, scale)
    summary = Summary(board, findings, tables, errors[:_ERRORS], closing_of(board))
    write_json(folder / REPORT, board.to_json())
    _write_comment(folder, board, comment(summary))
    write_leaderboard_page(folder / HTML, board, summary, runs, _links_of(folder, board))
    return summary


def publish_index(top: Path) -> None:
    """Where a folder holds several runs, its own reports list them."""
    runs, entries = subruns(top), set(chain(*entries_in(top).values()))
    # A leaderboard speaks for its entries.
    names = dict.fromkeys(run.relative_to(top).parts[0] for run in runs if run not in entries)
    reports = {name: stored_report(top / name) for name in names}
    has_own, failures = holds_one_run(top) or bool(entries), failures_in(top)
    _publish_comment(top, reports, failures, has_own=has_own)
    if has_own:
        return
    suites = {run.relative_to(top).as_posix(): _listed(top, run) for run in runs}
    complete = all(suite["complete"] or "dropped" in suite for suite in suites.values())
    index = {"format_version": FORMAT_VERSION, "complete": complete, "suites": suites}
    write_json(top / REPORT, index | ({"pytest_failures": failures} if failures else {}))
    write_index_page(top / HTML, reports, _skipped(reports.values()), _links_from(top))


def publish_above(folder: Path, published: Published, domain: Domain) -> None:
    """After one run's reports were written again: its leaderboard's, and the top folder's."""
    folder = folder.resolve()
    above = list(takewhile(lambda place: (place / REPORT).exists(), folder.parents[:2]))
    if (entry := published.run.header.entry) and above:
        board = stored_report(above[0])
        ranked = board.entries if isinstance(board, Board) else {}
        # One that the leaderboard left out as stale must not now be taken for the newest.
        places = sorted(entries_in(above[0])[entry.of], key=lambda place: place.name not in ranked)
        entries = {
            place.name: published
            if place == folder
            else publish(read_journal(place / JOURNAL), domain, place)
            for place in places
        }
        publish_leaderboard(above[0], entries)
    publish_index(above[-1] if above else folder)


def _write_comment(folder: Path, report: Report | Board, text: str) -> None:
    if failures := failures_in(folder):
        name = report.suite
        text = comment_on_all({name: report}, {name: text}, {}, name, failures)
    write_text(folder / MARKDOWN, text)


def _listed(top: Path, run: Path) -> Json:
    if not isinstance(report := stored_report(run), Report):
        return {"score": None, "complete": False}
    fields = report.to_json()
    copied = {key: fields[key] for key in (report.score_key, *_IN_AN_INDEX) if key in fields}
    return {
        "score": report.score,
        **copied,
        **({"failure": why} if (why := why_failed(report)) else {}),
        "report": f"{run.relative_to(top).as_posix()}/{REPORT}",
    }


def _publish_comment(
    top: Path,
    below: Mapping[str, Report | Board | None],
    failures: Sequence[str],
    *,
    has_own: bool,
) -> None:
    """A pull request gets one comment, so the top folder's must speak for all that is below it."""
    reports, comments = dict(below), {name: _comment_in(top / name) for name in below}
    own = None
    if has_own:
        report = stored_report(top)
        own = report.suite if report else top.name
        reports, comments[own] = {own: report} | reports, own_comment(_comment_in(top))
    if (skipped := _skipped(reports.values())) or below or failures or not has_own:
        write_text(top / MARKDOWN, comment_on_all(reports, comments, skipped, own, failures))


def _skipped(reports: Iterable[Report | Board | None]) -> dict[str, SkippedSuite]:
    return {name: why for each in reports if each for name, why in each.skipped_suites.items()}


def _comment_in(folder: Path) -> str:
    return read_text(folder / MARKDOWN) if (folder / MARKDOWN).exists() else ""


def _links_of(folder: Path, report: Report | Board) -> Links:
    """The page above is written last, so it may not be there yet."""
    folder, run_id = folder.absolute(), report.run.id
    is_below_top = (folder.parent.name, folder.name) == (run_id, safe_name(report.suite))
    entries = {entry for listed in entries_in(folder).values() for entry in listed}
    below = (run.relative_to(folder).parts[0] for run in subruns(folder) if run not in entries)
    is_listed = is_below_top or (folder.parent / HTML).exists()
    above = "All suites" if is_listed else ""
    return _links_from(folder)._replace(above=above, below=list(dict.fromkeys(below)))


def _links_from(folder: Path) -> Links:
    above = (parent / HISTORY for parent in folder.absolute().parents[:3])
    history = next((address_of(page, folder) for page in above if is_history(page)), "")
    return Links(failures=failures_to_show(failures_in(folder)), history=history)
