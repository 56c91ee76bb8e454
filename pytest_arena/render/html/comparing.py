"""The page of `arena compare --html`: the new run's, as if the old one had been its baseline."""

from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from pytest_arena.analysis.comparison import old_trials
from pytest_arena.analysis.metrics import SCORE, sample_values
from pytest_arena.analysis.report import build_report
from pytest_arena.core.files import display_path
from pytest_arena.core.protocols import Agent
from pytest_arena.core.records import Json, Sample
from pytest_arena.core.settings import Settings
from pytest_arena.domains.base import Domain
from pytest_arena.domains.metrics import classification_metrics
from pytest_arena.render.html import write_run_page
from pytest_arena.render.summary import build_summary
from pytest_arena.store.run import Run


class _Finished(Domain):
    """Stands in for the runs' own domain, whose code comparing does not need, and may not have."""

    def samples(self) -> NoReturn:
        raise TypeError("a finished run is not asked again")

    def evaluate(self, sample: Sample, agent: Agent) -> NoReturn:
        self.samples()


def write_comparison_page(
    path: Path, old: Run, new: Run, comparison: Json, places: tuple[Path, Path]
) -> None:
    old_name, new_name = map(display_path, places)
    # A report alone has no samples' columns, but the other run may.
    samples = {k: s if s.row else old.samples.get(k, s) for k, s in new.samples.items()}
    before, after = (place.name for place in places)
    title = f"{new_name} against {old_name}" if before == after else f"{after} against {before}"
    header = _header(old, new, comparison) | {"suite": title}
    run = replace(new, header=header, samples=samples)
    records = run.results()
    own_keys = classification_metrics(records) if header.get("classifies") else {}
    report = build_report(run, _Finished(Settings(domain="")), records, own_keys)
    report["comparison"] = comparison
    alone = [name for name, each in ((old_name, old), (new_name, new)) if not each.has_answers]
    report["cautions"] = [
        *report.get("cautions", ()),
        *(f"{name} is a report alone, which holds no answers" for name in alone),
    ]
    baseline = {"scores": sample_values(SCORE, old.results()), "trials": old_trials(old)}
    write_run_page(
        path,
        build_summary(report, report, records, (), interval=True),
        header | {"baseline": {"path": old_name} | baseline},
        samples,
        run.trials(),
        run.result,
        highlights=(),
        interval=True,
        noun="sample",
    )


def _header(old: Run, new: Run, comparison: Json) -> Json:
    """Without the new run's own baseline and gates, and with whatever a report alone lacks."""
    theirs = ("baseline", "gate", "gates", "skipped_suites", "depends")
    known = {k: v for k, v in new.header.items() if v is not None and k not in theirs}
    blank = {
        "domain": old.header["domain"],
        "score_key": old.header["score_key"] or SCORE,
        "dataset": {"demo": False},
        "sides": old.header.get("sides", {}),
    }
    settings = {key: value for key, value in known["settings"].items() if key != "min_score"}
    return (
        blank
        | known
        | {
            "settings": settings,
            "scale": max(old.header["scale"], new.header["scale"]),
            "slices": list(comparison["slices"]),
        }
    )
