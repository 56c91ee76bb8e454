"""The content of `report.json`: a pure function of the journal."""

from collections import Counter
from collections.abc import Sequence
from math import isclose

from pytest_arena.domains.base import Domain
from pytest_arena.domains.metrics import ids_by_result, sample_scores, score_interval
from pytest_arena.errors import ArenaError
from pytest_arena.records import OUTCOMES, TEST, Json, Record
from pytest_arena.reports.gates import Gate, early_stop_of
from pytest_arena.reports.selection import accidents, describe_part, selection_of
from pytest_arena.reports.stability import repeat_metrics, swap_metrics
from pytest_arena.reports.usage import usage_of
from pytest_arena.stats.comparison import compare
from pytest_arena.stats.intervals import case_of, mean
from pytest_arena.store.run import Run
from pytest_arena.text import first_few

FORMAT_VERSION = 1
#: Keys that came after the first release, so that a user's domain may have its own of that name.
LATER_KEYS = ("run", "selection", "partial", "cautions", "exceptions")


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
        "dataset": header["dataset"],
        "samples_sha256": header.get("samples_sha256"),
        "agent": header["agent"],
        "result_settings": header.get("result_settings", {}),
        "usage": usage_of(run, records),
        "run": dict.fromkeys(("id", "started", "version", "commit", "dirty"))
        | header.get("run", {}),
        "selection": selection_of(run),
    }
    report |= _by_option(run, records, report)
    if run.stopped and not report["complete"]:
        report["stopped"] = run.stopped
    if part := describe_part(run, report["selection"]):
        report["partial"] = part
    tests = (record.scores.get(TEST) for record in records if record.scores)
    if raised := Counter(test.raised for test in tests if test and test.raised and not test.error):
        report["exceptions"] = dict(raised.most_common())
    report |= _verdict(run, domain, records, report)
    report |= {
        "question_ids_passed": passed,
        "question_ids_failed": failed,
        "question_ids_errored": list(errored),
    }
    scores, right = sample_scores(records), set(passed)
    if any(score != (key in right) for key, score in scores.items()):  # the lists do not tell it
        report["sample_scores"] = scores
    return report


def _verdict(run: Run, domain: Domain, records: Sequence[Record], report: Json) -> Json:
    gate, early = Gate.of(run.header), early_stop_of(run)
    found: Json = {}
    if early:
        found["stopped_early"] = early.verdict is not None and not report["complete"]
    verdict = gate.decide(report, early) if gate.is_set else None
    blocking = [r.sample_id for r in records if r.outcome != "passed" and not r.advisory]
    if verdict and verdict["passed"] and domain.must_all_pass and blocking:
        verdict = {"passed": False, "reason": f"no score makes up for {first_few(blocking)}"}
    if gate.strict and accidents(run) and (not verdict or verdict["passed"]):
        verdict = {"passed": False, "reason": "a strict run must leave nothing out"}
    if verdict and "partial" in report:
        verdict["reason"] += f", on {report['partial']}"
    trials = run.trials()
    samples = (run.samples[key] for key in {trial.sample_id for trial in trials})
    cautions = [*gate.cautions(samples, len(trials)), *run.cautions]
    return found | {
        key: value for key, value in (("gate", verdict), ("cautions", cautions)) if value
    }


def _by_option(run: Run, records: Sequence[Record], report: Json) -> Json:
    header, found = run.header, {}
    staged = header.get("staged")
    if staged and staged["samples"] >= len({trial.sample_id for trial in run.selected}):
        found["staged"] = staged | {
            "scaled_score": report[header["score_key"]] * staged["fraction"]
        }
    if any(record.repeat for record in records):
        found["repeats"] = repeat_metrics(records)
    if any(trial.swapped for trial in run.selected):
        found["swap"] = swap_metrics(records, run.samples, header["sides"])
    if baseline := header.get("baseline"):
        clusters = {record.sample_id: record.cluster for record in records}
        scores = sample_scores(records)
        found["comparison"] = compare(baseline["scores"], scores, clusters, header["scale"])
        found["comparison"] |= {
            "old_errors": baseline.get("errors", 0),
            "new_errors": report["counts"]["error"],
            "also_changed": baseline.get("also_changed", []),
        }
    return found
