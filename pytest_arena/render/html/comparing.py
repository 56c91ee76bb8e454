"""The page of `arena compare --html`: the new run's, as if the old one had been its baseline."""

from dataclasses import replace
from pathlib import Path

from pytest_arena.analysis.comparison import as_baseline, old_trials
from pytest_arena.analysis.report import Change
from pytest_arena.analysis.reporting import build_report
from pytest_arena.core.files import display_path
from pytest_arena.domains.metrics import classification_metrics
from pytest_arena.render.html import write_run_page
from pytest_arena.render.html.overview import Look
from pytest_arena.render.html.page import NO_LINKS, Links
from pytest_arena.render.summary import Published, build_summary
from pytest_arena.store.header import GateRules
from pytest_arena.store.run import Run


def write_comparison_page(
    path: Path,
    old: Run,
    new: Run,
    comparison: Change,
    places: tuple[Path, Path],
    links: Links = NO_LINKS,
) -> None:
    old_name, new_name = map(display_path, places)
    before, after = (place.name for place in places)
    header = new.header.replace(
        suite=f"{new_name} against {old_name}" if before == after else f"{after} against {before}",
        domain=new.header.domain or old.header.domain,
        sides=new.header.sides or old.header.sides,
        scale=max(old.header.scale, new.header.scale),
        slices=list(comparison["slices"]),
        gates=[],
        rules=GateRules(),
        baseline=None,
        skipped_suites={},
    )
    # A report alone has no samples' columns, but the other run may.
    samples = {k: s if s.row else old.samples.get(k, s) for k, s in new.samples.items()}
    run = replace(new, header=header, samples=samples)
    records = run.results()
    report = build_report(run, records)
    report.comparison = comparison
    if header.classifies:
        report.figures = classification_metrics(records)
    for name, each in ((old_name, old), (new_name, new)):
        if not each.has_answers:
            report.cautions.append(f"{name} is a report alone, which holds no answers")
    baseline = as_baseline(old, old.results(), with_errors=True)
    header.baseline = baseline.replace(path=old_name, trials=old_trials(old))
    summary = build_summary(report, records, (), interval=True)
    write_run_page(path, Published(run, report, summary), Look(), links)
