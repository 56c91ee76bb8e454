"""A `report.json` of any release, or of HyperAgents."""

from collections.abc import Callable

from pytest_arena.core.records import TEST, Json, Record, Sample, Score, Trial
from pytest_arena.store.events import Scored
from pytest_arena.store.header import Header
from pytest_arena.store.migrations.format_2 import decided_by, is_by_results, roles_in
from pytest_arena.store.run import Run

#: The keys that came after 0.1.0, whose reports may have a domain's own figures under these names.
_LATER_KEYS = (
    *("advisory_counts", "skipped_suites", "selection", "partial", "cautions", "exceptions"),
    *("metrics", "slices", "gates", "scorers", "judge", "judge_usage", "sample_metrics"),
    *("clusters", "versus", "calibration", "dropped", "shard"),
)
#: The keys under which reports list the ids that passed, and those that did not.
_ID_LISTS = (
    ("question_ids_passed", ("question_ids_failed",)),
    ("total_resolved_ids", ("total_unresolved_ids", "total_emptypatch_ids")),
)


def upgrade_report(report: Json, fits: Callable[[str, object], bool]) -> Json:
    """In today's shape. `fits` says whether a value has the type that we give its key."""
    if (upgraded := with_run_info(report)) is report:
        return report
    # A domain's own figure could stand in the place of one of ours. It is left out.
    kept = {k: v for k, v in upgraded.items() if k not in _LATER_KEYS or fits(k, v)}
    blank: Json = {"metrics": {}, "slices": {}, "gates": [], "selection": {}}
    if "selection" not in kept and "staged" in kept:
        blank["partial"] = "the staged set"
    return blank | {"samples_sha256": None, "result_settings": {}} | kept


def with_run_info(report: Json) -> Json:
    """A run's report or a leaderboard's, with all the keys under `run` that came with 0.3.0."""
    about = report["run"] if isinstance(report.get("run"), dict) else {}
    if "is_baseline" in about:
        return report
    blank = dict.fromkeys(("id", "started", "version", "commit", "dirty"))
    picked = is_by_results(str(report.get("partial")))
    return report | {"run": blank | about | {"picked_by_results": picked, "is_baseline": False}}


def header_of_report(report: Json) -> Header:
    """As far as a report tells it, for checking that like is compared with like."""
    about = with_run_info(report)["run"]
    scoring = about.get("scoring", {})
    copied = ("domain", "score_key", "scale", "complete", "dataset", "samples_sha256")
    fields = {key: report[key] for key in (*copied, "result_settings") if key in report}
    if _has_our_scorers(report):
        fields["scorers"] = report["scorers"]
    return Header.from_json(
        fields
        | scoring
        | {
            "roles": roles_in({"agent": report.get("agent", {})}),
            "decided_by": decided_by(fields | scoring),
            "unrecorded": [] if "marked" in scoring else [TEST],
            "selection": {"by_results": about["picked_by_results"]},
        }
    )


def run_of_report(report: Json) -> Run:
    """It has each sample's scores, and no answers. Raises `LookupError` if it lacks the scores."""
    run, errored = Run(header_of_report(report)), set(report.get("question_ids_errored", ()))
    listed = report.get("clusters")
    clusters = listed if isinstance(listed, dict) else {}
    for position, (key, score) in enumerate(scores_in(report).items()):
        cluster = clusters[key] if isinstance(clusters.get(key), str) else ""
        run.add_sample(Sample(id=key, cluster=cluster), position, "")
        for name, values in report.get("sample_metrics", {}).items():
            if key in values:
                run.add(Trial(key), Scored(name, Score(float(values[key]), values[key] >= 1)))
        verdict = Score(float(score), score == 1, error=key in errored)
        run.add(Trial(key), Record(outcome=verdict.outcome, score=verdict.value, sample_id=key))
    # The report has the test's verdicts already, so no trial is to wait for them.
    if run.header.is_marked:
        for trial, record in run.records.items():
            run.add(trial, Scored(TEST, Score(record.score, record.outcome == "passed")))
    return run


def _has_our_scorers(report: Json) -> bool:
    listed = report.get("scorers")
    return isinstance(listed, dict) and all(
        isinstance(about, dict) and "sha256" in about for about in listed.values()
    )


def scores_in(report: Json) -> dict[str, float]:
    if scores := report.get("sample_scores"):
        return dict(scores)
    # HyperAgents' id lists leave partial credit out.
    if "points_percentage" not in report or "format_version" in report:
        for passed, failed in _ID_LISTS:
            if passed in report:
                missed = {str(key): 0.0 for name in failed for key in report.get(name, ())}
                return {str(key): 1.0 for key in report[passed]} | missed
    raise LookupError
