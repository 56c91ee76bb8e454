"""The content of `report.json`: a pure function of the journal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import isclose

from pytest_arena.analysis.advice import advice
from pytest_arena.analysis.calibration import calibrations
from pytest_arena.analysis.comparison import Comparison
from pytest_arena.analysis.early_stop import early_stop_of
from pytest_arena.analysis.gates import (
    BASELINE,
    Finding,
    Results,
    conjunction,
    gates_of,
    leaves_gates,
)
from pytest_arena.analysis.metrics import breakdown, faults_of, sample_values
from pytest_arena.analysis.selection import accidents, describe_part, selection_of
from pytest_arena.analysis.stability import repeat_metrics, swap_metrics
from pytest_arena.analysis.usage import judge_usage_of, usage_of
from pytest_arena.analysis.versus import versus_of
from pytest_arena.analysis.weak_gates import gate_cautions
from pytest_arena.core.errors import ArenaError
from pytest_arena.core.records import MAIN, OUTCOMES, TEST, Json, Record
from pytest_arena.core.text import first_few
from pytest_arena.domains.base import Domain
from pytest_arena.domains.metrics import ids_by_result, sample_scores, score_interval
from pytest_arena.stats.intervals import case_of, mean
from pytest_arena.store.pairing import is_picked_by_results
from pytest_arena.store.run import Run

FORMAT_VERSION = 1
#: Keys that came after the first release, so that a user's domain may have its own of that name.
LATER_KEYS = (
    *("advisory_counts", "skipped_suites"),
    *("run", "selection", "partial", "cautions", "exceptions", "metrics", "slices", "gates"),
    *("scorers", "judge", "judge_usage", "sample_metrics", "clusters", "versus", "calibration"),
    *("dropped", "shard"),
)
_PICKED = (
    "earlier results picked these samples, so no gate is judged and nothing is compared. Each "
    "answer passes or fails by itself"
)


def build_report(run: Run, domain: Domain, records: Sequence[Record], own_keys: Json) -> Json:
    """`own_keys` are what the domain's `summarize` made of the records."""
    header, scale = run.header, run.header["scale"]
    counts = Counter(record.outcome for record in records)
    counts["not_run"] = len(run.trials()) - len(records)
    passed, failed = ids_by_result(records)
    errored = dict.fromkeys(record.sample_id for record in records if record.outcome == "error")
    score = mean([record.score for record in records]) * scale
    if not isclose(own_keys.get(header["score_key"], score), score, abs_tol=1e-9):
        raise ArenaError(
            f"{domain.name}.summarize() must leave {header['score_key']} the mean of the records' "
            "scores, which the intervals and tests are about. Give your figure another key, and "
            "run `arena report`"
        )
    report: Json = {
        "format_version": FORMAT_VERSION,
        "domain": header["domain"],
        "suite": header["suite"],
        "complete": not counts["not_run"],
        "score_key": header["score_key"],
        "scale": scale,
        header["score_key"]: score,
        "confidence_interval": [end * scale for end in score_interval(records)],
        "independent_cases": len({case_of(r.sample_id, r.cluster) for r in records}),
        "counts": {outcome: counts[outcome] for outcome in OUTCOMES},
        **{key: value for key, value in own_keys.items() if key not in LATER_KEYS},
        **breakdown(header, run.samples, records),
        "dataset": header["dataset"],
        "samples_sha256": header.get("samples_sha256"),
        "agent": header["agent"],
        "result_settings": header.get("result_settings", {}),
        **{key: header[key] for key in ("scorers", "judge") if key in header},
        "usage": usage_of(run, records),
        "judge_usage": judge_usage_of(run, records),
        "run": dict.fromkeys(("id", "started", "version", "commit", "dirty"))
        | header.get("run", {})
        | _for_pairing(header),
        "selection": selection_of(run),
    }
    report |= _by_option(run, records, report)
    if warned := Counter(r.outcome for r in records if r.advisory and r.outcome != "passed"):
        report["advisory_counts"] = dict(warned)
    if skipped := header.get("skipped_suites"):
        report["skipped_suites"] = skipped
    if comparison := _comparison(run, records):
        report["comparison"] = comparison.to_json()
        report["run"]["baseline"] = header["baseline"].get("path")
    if run.stopped and not report["complete"]:
        report["stopped"] = run.stopped
    if part := describe_part(run, report["selection"]):
        report["partial"] = part
    tests = (record.scores.get(TEST) for record in records if record.scores)
    if raised := Counter(
        test.raised for test in tests if test is not None and test.raised and not test.error
    ):
        report["exceptions"] = dict(raised.most_common())
    report |= _verdict(run, domain, records, report, comparison)
    calibrated, outdated = calibrations(run, records)
    if calibrated:
        report["calibration"] = calibrated
    if outdated:
        report["cautions"] = [*report.get("cautions", ()), *outdated]
    report |= {
        "question_ids_passed": passed,
        "question_ids_failed": failed,
        "question_ids_errored": list(errored),
    }
    scores, right = sample_scores(records), set(passed)
    if any(score != (key in right) for key, score in scores.items()):  # the lists do not tell it
        report["sample_scores"] = scores
    if clusters := {record.sample_id: record.cluster for record in records if record.cluster}:
        report["clusters"] = clusters
    if named := [*header.get("scorers", ()), *faults_of(header)]:
        # So that the report alone can be a baseline.
        report["sample_metrics"] = {name: sample_values(name, records) for name in named}
    return report


def counts_by_kind(report: Json) -> dict[str, int]:
    """As the terminal counts: the failures that are advisory are warnings, and nothing else."""
    advisory = report.get("advisory_counts", {})
    counts = {outcome: n - advisory.get(outcome, 0) for outcome, n in report["counts"].items()}
    return counts | {"warning": sum(advisory.values())}


def has_passed(report: Json) -> bool:
    """What pytest's exit status says of this run."""
    if "gate" in report:
        return bool(report["gate"]["passed"])
    counts = counts_by_kind(report)
    is_whole = report["complete"] or "dropped" in report
    has_failures = counts["wrong"] or counts["invalid"] or counts["error"]
    return is_whole and (leaves_gates(report) or not has_failures)


def _for_pairing(header: Json) -> Json:
    """What a report needs to stand in for its run, as a baseline or in the history."""
    if "depends" not in header:
        return {}
    scoring = {"depends": {k: v for k, v in header["depends"].items() if k != MAIN}}
    scoring |= {key: header[key] for key in ("labels_sha256", "marked")}
    return {
        "scoring": scoring,
        "picked_by_results": is_picked_by_results(header),
        "is_baseline": bool(header["gate"].get("update_baseline")),
    }


def _comparison(run: Run, records: Sequence[Record]) -> Comparison | None:
    baseline = run.header.get("baseline")
    if not baseline or baseline.get("unfinished") or "shard" in run.header:
        return None
    clusters = {record.sample_id: record.cluster for record in records}
    gated = [gate for gate in gates_of(run.header) if gate.needs_baseline]
    return Comparison(baseline, run.header, run.samples, records, clusters, gated)


def _verdict(
    run: Run, domain: Domain, records: Sequence[Record], report: Json, comparison: Comparison | None
) -> Json:
    header, early, found = run.header, early_stop_of(run), Json()
    decided: Finding | None = (
        None if early is None or early.verdict is None else (early.verdict, early.reason)
    )
    if run.dropped:
        found["dropped"], decided = run.dropped, (None, "undecided, since a race dropped it")
    if early or run.dropped:
        found["stopped_early"] = decided is not None and not report["complete"]
    results = Results(
        header, run.samples, records, comparison, report["counts"]["not_run"], decided
    )
    due, is_picked = gates_of(header), is_picked_by_results(header)
    updates = header.get("gate", {}).get("update_baseline") and not is_picked
    if shard := header.get("shard"):  # it leaves them to the merge
        found["shard"] = {
            "index": shard["index"],
            "count": shard["count"],
            "gated": bool(due or updates),
        }
    gates: dict[str, list[Finding]] = {g.name: results.findings(g) for g in due if not shard}
    blocking = [r.sample_id for r in records if r.outcome != "passed" and not r.advisory]
    if gates and domain.must_all_pass and blocking:
        gates["all must pass"] = [(False, f"no score makes up for {first_few(blocking)}")]
    if not (gates or records or shard) and any(
        r.outcome == "skipped" for r in run.records.values()
    ):
        gates["scored"] = [(False, "no sample was scored")]
    if header.get("gate", {}).get("strict") and accidents(run):
        gates["strict"] = [(False, "a strict run must leave nothing out")]
    if updates and not shard:
        gates[BASELINE] = results.obstacles() or [_as_new_baseline(report, gates)]

    def verdict(findings: list[Finding]) -> Json:
        joined = conjunction(findings)
        joined["reason"] += f", on {report['partial']}" if "partial" in report else ""
        return joined

    if gates:
        found["gate"] = verdict([finding for each in gates.values() for finding in each])
    found["gates"] = [{"name": name} | verdict(findings) for name, findings in gates.items()]
    trials = run.trials()
    samples = [run.samples[key] for key in {trial.sample_id for trial in trials}]
    cautions = [
        *(() if shard else gate_cautions(header, samples, len(trials))),
        *advice(header, records),
        *([_PICKED] if is_picked else []),
        *(
            f"the scorer {name} returned None each time. It should return True, False or a number"
            for name in header.get("scorers", ())
            if not report["metrics"][name]["n"] and run.records and not shard
        ),
        *run.cautions,
    ]
    return found | ({"cautions": cautions} if cautions else {})


def _as_new_baseline(report: Json, gates: Mapping[str, list[Finding]]) -> Finding:
    if "partial" in report:
        return False, "a new baseline needs all the samples"
    if not all(holds for findings in gates.values() for holds, _ in findings):
        return False, "a run that fails a gate does not become the baseline"
    return True, "this run is the new baseline"


def _by_option(run: Run, records: Sequence[Record], report: Json) -> Json:
    header, found = run.header, {}
    staged = header.get("staged")
    if (
        staged
        and "shard" not in header
        and staged["samples"] >= len({trial.sample_id for trial in run.selected})
    ):
        found["staged"] = staged | {
            "scaled_score": report[header["score_key"]] * staged["fraction"]
        }
    if any(record.repeat for record in records):
        found["repeats"] = repeat_metrics(records)
    if any(trial.swapped for trial in run.selected):
        found["swap"] = swap_metrics(records, run.samples, header["sides"])
    if versus := versus_of(header, records, report["metrics"]):
        found["versus"] = versus
    return found
