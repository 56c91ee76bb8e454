"""What a run spent: on its results, and on all that did not become one."""

from collections.abc import Iterable, Sequence
from math import fsum
from operator import attrgetter

from pytest_arena.analysis.metrics import expenses, paid_for, value_of
from pytest_arena.core.gates import EXPENSES
from pytest_arena.core.records import Json, Record, Trial, Usage, total
from pytest_arena.core.roles import ACCOUNTS, JUDGE, MAIN, UNCLAIMED, USER, WORLD, account_of
from pytest_arena.stats.intervals import mean, percentile
from pytest_arena.store.run import Run

#: What else an account may list, beside the calls that the results rest on.
ALSO_SPENT = {
    "abandoned": "attempts that erred or were stopped midway",
    "pending": "answers that are kept, and yet to be scored",
    "skipped": "samples that were then skipped",
    "baseline": "scoring the baseline again",
    "unclaimed": "requests that no trial can claim",
}


def accounts_of(run: Run, records: Sequence[Record]) -> dict[str, Json]:
    """The agent's latency is that of a whole trial. Any other role's is that of a call."""
    accounts = {}
    reported = dict.fromkeys(record.trial for record in records)
    calls = [call for trial in reported for call in run.calls.get(trial, ())]
    others = {*run.calls, *run.skipped, *run.after_drop}.difference(reported)
    for role, key in ACCOUNTS.items():
        if role == USER and not _has_user(run):
            continue
        own = [call for call in calls if account_of(call.role) == key]
        if role == MAIN:
            account = _sum([r.usage for r in records]) | _latency([r.seconds for r in records])
            if shared := sum(call.answer.usage.calls for call in own if call.shared):
                account["shared_calls"] = shared
        else:
            paid = [call.answer for call in own if not call.shared]
            account = _sum([a.usage for a in paid]) | _latency([a.seconds for a in paid])
        accounts[key] = account | _besides(run, others, key)
    rescoring = run.header.baseline.usage if run.header.baseline else {}
    if rescoring.get("calls") or rescoring.get("cost"):
        accounts[ACCOUNTS[JUDGE]]["baseline"] = rescoring
    return accounts


def expenses_of(records: Sequence[Record]) -> Json:
    """What the agent cost in all, and what a sample takes. None where that is not known."""
    paid = paid_for(records)
    found = {name: list(expenses(name, paid)) for name in EXPENSES}
    cost = _cost([record.usage for record in records])
    return {"cost": cost} | {name: value_of(name, values) for name, values in found.items()}


def known_part(spent: Sequence[Usage]) -> Json:
    """The key `known_cost`, where a part of the cost is known and the rest is not."""
    known = fsum(usage.known_cost for usage in spent)
    return {"known_cost": known} if known and any(usage.cost is None for usage in spent) else {}


def _has_user(run: Run) -> bool:
    return USER in run.header.roles or "turns_column" in run.header.agent


def _latency(seconds: Sequence[float]) -> Json:
    marks = {"p50": 0.5, "p95": 0.95, "max": 1}
    found = {name: percentile(seconds, share) for name, share in marks.items()}
    return {"latency": {"mean": mean(seconds)} | found}


def _cost(spent: Sequence[Usage]) -> float | None:
    costs = [usage.cost for usage in spent if usage.cost is not None]
    return fsum(costs) if len(costs) == len(spent) else None


def _sum(spent: Sequence[Usage]) -> Json:
    calls, cached_calls, input_tokens, output_tokens = (
        sum(map(attrgetter(name), spent))
        for name in ("calls", "cached_calls", "input_tokens", "output_tokens")
    )
    return {
        "calls": calls,
        "cached_calls": cached_calls,
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "tokens": input_tokens + output_tokens,
        "cost": _cost(spent),
        **known_part(spent),
    }


def _besides(run: Run, trials: Iterable[Trial], account: str) -> Json:
    """Every call that no reported result rests on. `trials` are those without such a result."""
    spent: dict[str, list[Usage]] = {"abandoned": [], "pending": [], "skipped": [], "unclaimed": []}
    for role, used in run.abandoned.items():
        if account_of(role) == account:
            spent["unclaimed" if role == UNCLAIMED else "abandoned"].append(used)
    is_stored_whole = _has_user(run) or WORLD in run.header.roles
    for trial in trials:
        starts_over = is_stored_whole and trial not in run.plays and trial not in run.records
        for call in run.calls_of(trial):
            kind = "abandoned" if call.error or call.discarded or starts_over else "pending"
            if account_of(call.role) == account:
                spent["skipped" if trial in run.skipped else kind].append(call.spent)
    sums = {kind: total(sorted(usages, key=repr)) for kind, usages in spent.items()}
    return {kind: _as_json(used) for kind, used in sums.items() if used.calls or used.known_cost}


def _as_json(usage: Usage) -> Json:
    fields = usage._asdict()
    del fields["known_part"]
    return fields | known_part([usage])
