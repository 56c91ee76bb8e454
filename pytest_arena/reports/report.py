"""The content of `report.json`: a pure function of the journal."""

from collections import Counter
from collections.abc import Sequence
from math import ceil, fsum, isclose

from pytest_arena.domains.base import Domain
from pytest_arena.domains.metrics import ids_by_result, sample_scores, score_interval
from pytest_arena.errors import ArenaError
from pytest_arena.records import OUTCOMES, Json, Record
from pytest_arena.reports.stability import repeat_metrics, swap_metrics
from pytest_arena.stats.comparison import compare
from pytest_arena.stats.intervals import case_of, mean
from pytest_arena.store.run import Run
from pytest_arena.text import first_few

FORMAT_VERSION = 1


def build_report(run: Run, domain: Domain, records: Sequence[Record]) -> Json:
    header, scale = run.header, run.header["scale"]
    counts = Counter(record.outcome for record in records)
    counts["not_run"] = len(run.trials()) - len(records)
    passed, failed = ids_by_result(records)
    errored = dict.fromkeys(record.sample_id for record in records if record.outcome == "error")
    score, own_keys = mean([record.score for record in records]) * scale, domain.summarize(records)
    if not isclose(own_keys.get(header["score_key"], score), score, abs_tol=1e-9):
        raise ArenaError(
            f"{domain.name}.summarize() must leave {header['score_key']} the mean of the records' "
            "scores, which the intervals and tests are about. Give your figure another key, and "
            "run `arena report`"
        )
    spent = {"abandoned": run.abandoned, "pending": run.pending()}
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
        **own_keys,
        "dataset": header["dataset"],
        "samples_sha256": header.get("samples_sha256"),
        "agent": header["agent"],
        "result_settings": header.get("result_settings", {}),
        "usage": _usage(records) | {k: used._asdict() for k, used in spent.items() if used.calls},
    }
    report |= _by_option(run, records, report)
    early = run.early_stop()
    if run.stopped and not report["complete"]:
        report["stopped"] = run.stopped
    if early:
        report["stopped_early"] = early.verdict is not None and not report["complete"]
    if run.gate.is_set:
        report["gate"] = run.gate.judge(report, early)
        blocking = [r.sample_id for r in records if r.outcome != "passed" and not r.advisory]
        if domain.must_all_pass and blocking and report["gate"]["passed"]:
            report["gate"] = {
                "passed": False,
                "reason": f"no score makes up for {first_few(blocking)}",
            }
    report |= {
        "question_ids_passed": passed,
        "question_ids_failed": failed,
        "question_ids_errored": list(errored),
    }
    scores, right = sample_scores(records), set(passed)
    if any(score != (key in right) for key, score in scores.items()):  # the lists do not tell it
        report["sample_scores"] = scores
    return report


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


def _usage(records: Sequence[Record]) -> Json:
    spent = [record.usage for record in records]
    costs = [usage.cost for usage in spent if usage.cost is not None]
    seconds = sorted(record.seconds for record in records) or [0.0]
    input_tokens = sum(usage.input_tokens for usage in spent)
    output_tokens = sum(usage.output_tokens for usage in spent)
    return {
        "calls": sum(usage.calls for usage in spent),
        "cached_calls": sum(usage.cached_calls for usage in spent),
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "tokens": input_tokens + output_tokens,
        "cost": fsum(costs) if len(costs) == len(spent) else None,
        "latency": {
            "mean": mean(seconds),
            "p50": seconds[ceil(0.5 * len(seconds)) - 1],
            "p95": seconds[ceil(0.95 * len(seconds)) - 1],
            "max": seconds[-1],
        },
    }
