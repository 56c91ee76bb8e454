"""What a run spent: on its results, and on all that did not become one."""

from collections.abc import Sequence
from math import fsum

from pytest_arena.analysis.metrics import EXPENSES, observations, value_of
from pytest_arena.core.records import JUDGE, UNCLAIMED, Json, Record, Usage, total
from pytest_arena.stats.intervals import mean, percentile
from pytest_arena.store.run import Run


def usage_of(run: Run, records: Sequence[Record]) -> Json:
    found = _sum([record.usage for record in records])
    answers = (call for record in records for call in record.calls if call.role != JUDGE)
    if shared := sum(call.answer.usage.calls for call in answers if call.shared):
        found["shared_calls"] = shared
    return found | _latency([r.seconds for r in records]) | _besides(run, records, of_judge=False)


def expenses_of(records: Sequence[Record]) -> Json:
    """What the agent cost in all, and what a sample takes. None where that is not known."""
    found = {name: [each.value for each in observations(name, records)] for name in EXPENSES}
    cost = _sum([record.usage for record in records])["cost"]
    return {"cost": cost} | {name: value_of(name, values) for name, values in found.items()}


def known_part(spent: Sequence[Usage]) -> Json:
    """The key `known_cost`, where a part of the cost is known and the rest is not."""
    known = fsum(usage.known_cost for usage in spent)
    return {"known_cost": known} if known and any(usage.cost is None for usage in spent) else {}


def judge_usage_of(run: Run, records: Sequence[Record]) -> Json:
    trials = (run.calls.get(record.trial, ()) for record in records)
    rescoring = run.header.get("baseline", {}).get("usage", Usage()._asdict())
    paid = [call for calls in trials for call in calls if call.role == JUDGE and not call.shared]
    return (
        _sum([call.spent for call in paid])
        | _latency([call.answer.seconds for call in paid])
        | _besides(run, records, of_judge=True)
        | ({"baseline": rescoring} if rescoring["calls"] or rescoring["cost"] else {})
    )


def _latency(seconds: Sequence[float]) -> Json:
    marks = {"p50": 0.5, "p95": 0.95, "max": 1}
    found = {name: percentile(seconds, share) for name, share in marks.items()}
    return {"latency": {"mean": mean(seconds)} | found}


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
        **known_part(spent),
    }


def _besides(run: Run, records: Sequence[Record], *, of_judge: bool) -> Json:
    """Every call that no reported result rests on."""
    spent: dict[str, list[Usage]] = {"abandoned": [], "pending": [], "skipped": [], "unclaimed": []}
    for role, used in run.abandoned.items():
        if (role == JUDGE) == of_judge:
            spent["unclaimed" if role == UNCLAIMED else "abandoned"].append(used)
    for trial in {*run.calls, *run.skipped, *run.unraced} - {record.trial for record in records}:
        for call in run.calls_of(trial):
            kind = "abandoned" if call.error or call.discarded else "pending"
            if (call.role == JUDGE) == of_judge:
                spent["skipped" if trial in run.skipped else kind].append(call.spent)
    sums = {kind: total(sorted(usages, key=repr)) for kind, usages in spent.items()}
    return {kind: _as_json(used) for kind, used in sums.items() if used.calls or used.known_cost}


def _as_json(usage: Usage) -> Json:
    fields = usage._asdict()
    del fields["known_part"]
    return fields | known_part([usage])
