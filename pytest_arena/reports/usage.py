"""What a run spent: on its results, and on all that did not become one."""

from collections.abc import Sequence
from math import ceil, fsum

from pytest_arena.records import Json, Record, Usage, total
from pytest_arena.stats.intervals import mean
from pytest_arena.store.run import Run


def usage_of(run: Run, records: Sequence[Record]) -> Json:
    seconds = sorted(record.seconds for record in records) or [0.0]
    latency = {
        "mean": mean(seconds),
        "p50": seconds[ceil(0.5 * len(seconds)) - 1],
        "p95": seconds[ceil(0.95 * len(seconds)) - 1],
        "max": seconds[-1],
    }
    return (
        _sum([record.usage for record in records]) | {"latency": latency} | _besides(run, records)
    )


def _sum(spent: Sequence[Usage]) -> Json:
    costs = [usage.cost for usage in spent if usage.cost is not None]
    input_tokens = sum(usage.input_tokens for usage in spent)
    output_tokens = sum(usage.output_tokens for usage in spent)
    return {
        "calls": sum(usage.calls for usage in spent),
        "cached_calls": sum(usage.cached_calls for usage in spent),
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "tokens": input_tokens + output_tokens,
        "cost": fsum(costs) if len(costs) == len(spent) else None,
    }


def _besides(run: Run, records: Sequence[Record]) -> Json:
    """Every call that no reported result rests on."""
    spent = {"abandoned": list(run.abandoned.values()), "pending": [], "skipped": []}
    for trial in run.calls.keys() - {record.trial for record in records}:
        for call in run.calls[trial]:
            kind = "abandoned" if call.error or call.discarded else "pending"
            spent["skipped" if trial in run.skipped else kind].append(call.answer.usage)
    sums = {kind: total(sorted(usages, key=repr)) for kind, usages in spent.items()}
    return {kind: used._asdict() for kind, used in sums.items() if used.calls or used.cost}
