"""Writing a run folder's reports."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from pytest_arena.analysis.metrics import score_cells
from pytest_arena.analysis.report import FORMAT_VERSION, LATER_KEYS, build_report, has_passed
from pytest_arena.core.files import read_text, write_json, write_text
from pytest_arena.core.records import Json, Trial
from pytest_arena.core.text import safe_name
from pytest_arena.data.csv_writer import write_csv
from pytest_arena.domains.base import Domain
from pytest_arena.domains.tabular import PREDICTIONS
from pytest_arena.render.html import write_index_page, write_run_page
from pytest_arena.render.html.overview import skipped_suites
from pytest_arena.render.html.page import Links
from pytest_arena.render.markdown import (
    broken_samples,
    comment,
    comment_on_all,
    own_comment,
)
from pytest_arena.render.summary import Summary, build_summary
from pytest_arena.store.folders import REPORT, entries_in, holds_one_run, subruns
from pytest_arena.store.run import Run

HTML = "report.html"
MARKDOWN = "summary.md"


def publish(
    run: Run,
    domain: Domain,
    folder: Path,
    *,
    predictions: bool = True,
    reword: Callable[[str], str] = str,
) -> Summary:
    """Write the reports, the most needed first. A foreign run keeps its own `predictions`."""
    records, trials = run.results(), run.trials()
    run.cautions = list(map(reword, run.cautions))
    own_keys = domain.summarize(records)
    report = build_report(run, domain, records, own_keys)
    published = report | {key: own_keys[key] for key in LATER_KEYS if key in own_keys}
    write_json(folder / REPORT, published)
    if predictions:
        _write_predictions(run, trials, folder / PREDICTIONS)
        domain.export(folder, run.samples, records)
    highlights = domain.highlights(published)
    summary = build_summary(report, published, records, highlights, interval=domain.interval)
    broken = broken_samples(report, run.header, records)
    write_text(folder / MARKDOWN, comment(summary, has_passed(report), broken))
    write_run_page(
        folder / HTML,
        summary,
        run.header,
        run.samples,
        trials,
        run.result,
        highlights=highlights,
        interval=domain.interval,
        noun=domain.item_noun,
        links=Links("Leaderboard") if "entry" in run.header else links_of(folder, report),
    )
    return summary


def publish_index(top: Path) -> None:
    """Where a folder holds several runs, its own reports list them."""
    _publish_comment(top)
    if holds_one_run(top) or entries_in(top):
        return
    suites: Json = {}
    reports: dict[str, Json | None] = {}
    for folder in subruns(top):
        name = folder.relative_to(top).as_posix()
        suites[name], reports[name] = {"score": None, "complete": False}, None
        with suppress(OSError, ValueError, LookupError):
            report = json.loads((folder / REPORT).read_bytes())
            shared = (
                "domain",
                "score_key",
                report["score_key"],
                "complete",
                "counts",
                "gate",
                "selection",
                "partial",
                "dropped",
                "shard",
            )
            suites[name] = {
                "score": report[report["score_key"]],
                **{key: report[key] for key in shared if key in report},
                "report": f"{name}/{REPORT}",
            }
            reports[name] = report
    complete = all(suite["complete"] or "dropped" in suite for suite in suites.values())
    write_json(
        top / REPORT, {"format_version": FORMAT_VERSION, "complete": complete, "suites": suites}
    )
    leaderboards = {}
    for name in {name.partition("/")[0] for name in reports if "/" in name}:
        with suppress(OSError, ValueError):
            leaderboards[name] = json.loads((top / name / REPORT).read_bytes())
    write_index_page(top / HTML, reports, leaderboards)


def _publish_comment(top: Path) -> None:
    """A pull request gets one comment, so the top folder's must speak for all that is below it."""
    entries = {folder for folders in entries_in(top).values() for folder in folders}
    comments, skipped, own = {}, Json(), None
    for folder in (top, *subruns(top)):
        report = {}
        with suppress(OSError, ValueError, TypeError):
            report = dict(json.loads((folder / REPORT).read_bytes()))
            skipped |= skipped_suites(report)
        if folder == top and (holds_one_run(top) or entries):
            own = str(report.get("suite", top.name))
            comments[own] = own_comment(_comment_in(top))
        elif folder != top and folder not in entries:
            name = folder.relative_to(top).parts[0]  # a leaderboard speaks for its entries
            comments[name] = _comment_in(top / name)
    if len(comments) > 1 or skipped or own is None:
        write_text(top / MARKDOWN, comment_on_all(comments, skipped, last=own))


def _comment_in(folder: Path) -> str:
    return read_text(folder / MARKDOWN) if (folder / MARKDOWN).exists() else ""


def links_of(folder: Path, report: Json) -> Links:
    """The page above is written last, so it may not be there yet."""
    folder, run_id = folder.absolute(), report["run"]["id"]
    is_below_top = (folder.parent.name, folder.name) == (run_id, safe_name(report["suite"]))
    entries = {entry for listed in entries_in(folder).values() for entry in listed}
    below = (run.relative_to(folder).parts[0] for run in subruns(folder) if run not in entries)
    is_listed = is_below_top or (folder.parent / HTML).exists()
    return Links("All suites" if is_listed else "", list(dict.fromkeys(below)))


def _write_predictions(run: Run, trials: list[Trial], path: Path) -> None:
    columns = list(dict.fromkeys(name for sample in run.samples.values() for name in sample.row))
    added = [
        *(["repeat"] if any(trial.repeat for trial in trials) else []),
        *(["swapped"] if any(trial.swapped for trial in trials) else []),
        "prediction",
    ]
    verdict = ["outcome", "score"] if "scorers" in run.header else []
    taken = [*added, *verdict]
    added = [*taken, *score_cells(run.header, None, taken)]
    renamed = {name: f"{name} (dataset)" for name in added if name in columns}

    def rows() -> Iterator[dict[str, str]]:
        for trial in trials:
            row, record = run.samples[trial.sample_id].row, run.records.get(trial)
            own = {
                "repeat": str(trial.repeat + 1),
                "swapped": str(trial.swapped).lower(),
                "prediction": record.prediction if record else "",
            }
            if verdict:
                result = run.result(trial)
                cells = {name: getattr(result, name, None) for name in verdict}
                cells |= score_cells(run.header, result, taken)
                own |= {name: "" if cell is None else str(cell) for name, cell in cells.items()}
            moved = {new: row.get(old, "") for old, new in renamed.items()}
            yield {**row, **moved, **{name: own[name] for name in added}}

    write_csv(path, [*(renamed.get(name, name) for name in columns), *added], rows())
