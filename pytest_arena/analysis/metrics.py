"""A run's metrics, over all its samples or over a slice of them."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import lru_cache
from math import comb
from typing import Any

import msgspec

from pytest_arena.analysis.report import Measure
from pytest_arena.core.gates import EXPENSES, LATENCY
from pytest_arena.core.records import Json, Record, Sample, Score, Usage
from pytest_arena.core.text import fold
from pytest_arena.data.slices import slices_of
from pytest_arena.stats.intervals import case_of, mean, mean_interval, percentile
from pytest_arena.stats.macro_f1 import Guess, macro_f1, macro_f1_interval
from pytest_arena.store.header import Header

SCORE, MACRO_F1 = "score", "macro_f1"
_EVERY_K_UP_TO = 20
#: The outcomes of an answer that is a label.
_READ = ("passed", "wrong")

#: For each sample, what it adds to a metric: its mean score, or its trials' guesses or seconds.
SampleValues = Mapping[str, Any]


class Observation(msgspec.Struct, gc=False):
    record: Record
    value: Any
    is_error: bool = False
    #: The answer could not be read, so the value says nothing of what the metric looks for.
    is_invalid: bool = False


def faults_of(header: Header) -> list[str]:
    """The domain's metrics that count faults, so that less is better. A scorer keeps its name."""
    return [name for name in header.faults if name not in header.scorers]


def scale_of(metric: str, header: Header) -> float:
    return header.scale if metric == SCORE else 1.0


def metric_names(header: Header, repeats: int) -> list[str]:
    names = [*header.scorers, *faults_of(header)]
    if header.classifies and not header.is_marked:
        names.append(MACRO_F1)
    if repeats > 1:
        tries = [k for k in range(1, repeats + 1) if k <= _EVERY_K_UP_TO or k in (50, 100, repeats)]
        names += [f"pass{sign}{k}" for sign in "@^" for k in tries]
    return names


def metrics_of(header: Header, records: Sequence[Record]) -> list[str]:
    return metric_names(header, 1 + max((record.repeat for record in records), default=0))


def scored_by(scorer: str, records: Sequence[Record]) -> Iterator[tuple[Record, Score]]:
    return ((r, r.scores[scorer]) for r in records if r.scores and scorer in r.scores)


def observations(metric: str, records: Sequence[Record]) -> list[Observation]:
    """A trial that was skipped counts only for the advisory scorers that applied to it."""
    if metric == SCORE:
        return [_of_record(r, r.score) for r in records if r.outcome != "skipped"]
    if metric == MACRO_F1:
        return [
            _of_record(r, _guess(r.label, r.prediction if r.outcome in _READ else ""))
            for r in records
        ]
    if metric in EXPENSES:
        paid = paid_for(records)
        return list(map(_of_record, (record for record, _ in paid), expenses(metric, paid)))
    if metric[:5] in ("pass@", "pass^") and metric[5:].isdecimal():
        return list(_chances(records, int(metric[5:]), of_all=metric[4] == "^"))
    return list(_scores(metric, records))


def value_of(metric: str, values: Sequence[Any]) -> float | None:
    """None where there is nothing to go by, or a cost is not known."""
    if not values or None in values:
        return None
    if metric == MACRO_F1:
        return macro_f1(values)
    return percentile(values, 0.95) if metric == LATENCY else mean(values)


def highest_value_of(metric: str, found: Sequence[Observation]) -> float | None:
    """What a `max` is held against. An error or an invalid answer must not pass for a low value."""
    read = [each.value for each in found if not (each.is_error or each.is_invalid)]
    if metric not in (MACRO_F1, *EXPENSES):
        return value_of(metric, read + [max([1.0, *read])] * (len(found) - len(read)))
    of_all, of_read = value_of(metric, [each.value for each in found]), value_of(metric, read)
    return None if of_all is None or of_read is None else max(of_all, of_read)


def sample_values(
    metric: str, records: Sequence[Record], *, with_errors: bool = True
) -> dict[str, Any]:
    grouped: dict[str, list[Any]] = {}
    for each in observations(metric, records):
        if with_errors or not each.is_error:
            grouped.setdefault(each.record.sample_id, []).append(each.value)
    if metric in (MACRO_F1, LATENCY):
        return grouped
    return {key: v[0] if len(v) == 1 else value_of(metric, v) for key, v in grouped.items()}


def measure_metrics(header: Header, records: Sequence[Record]) -> dict[str, Measure]:
    metrics = _measure_all(metrics_of(header, records), records)
    for name, scorer in header.scorers.items():
        if scorer.advisory:
            metrics[name]["advisory"] = True
        if fields := _fields(name, records):
            metrics[name]["fields"] = fields
        if len(scorer.judges) > 1 and (agreement := _agreement(name, records)) is not None:
            metrics[name]["agreement"] = agreement
    return metrics


def measure_slices(
    header: Header, samples: Mapping[str, Sample], records: Sequence[Record]
) -> dict[str, dict[str, Measure]]:
    if not header.slices:
        return {}
    names, by_sample = metrics_of(header, records), defaultdict(list)
    for record in records:
        by_sample[record.sample_id].append(record)
    slices: dict[str, dict[str, Measure]] = {column: {} for column in header.slices}
    for column, measures in slices.items():
        for value, ids in slices_of((samples[key] for key in by_sample), column).items():
            part = [record for key in ids for record in by_sample[key]]
            measures[value] = _measure(SCORE, observations(SCORE, part), header.scale)
            measures[value]["metrics"] = _measure_all(names, part)
    return slices


def _measure_all(names: Sequence[str], records: Sequence[Record]) -> dict[str, Measure]:
    return {name: _measure(name, observations(name, records)) for name in names}


def score_cells(header: Header, record: Record | None, taken: Container[str]) -> Json:
    """Each scorer's value and reason, as columns beside those that are `taken`."""
    cells = {}
    for name in header.scorers:
        column = f"{name} (scorer)" if name in taken else name
        score = record.scores.get(name) if record and record.scores else None
        found = observations(name, [record]) if record else ()
        cells[column] = found[0].value if found else None
        cells[f"{column} (reason)"] = "" if score is None else score.reason
    return cells


def _of_record(record: Record, value: object) -> Observation:
    return Observation(record, value, record.outcome == "error", record.outcome == "invalid")


def _measure(metric: str, found: Sequence[Observation], scale: float = 1.0) -> Measure:
    value = value_of(metric, [each.value for each in found])
    cased = [(case_of(each.record.sample_id, each.record.cluster), each.value) for each in found]
    interval = macro_f1_interval if metric == MACRO_F1 and found else mean_interval
    return {
        "score": value and value * scale,
        "confidence_interval": [end * scale for end in interval(cased)],
        "n": len(found),
        "errors": sum(each.is_error for each in found),
    }


@lru_cache(maxsize=2**12)
def _guess(label: str, prediction: str) -> Guess:
    return Guess(fold(label), fold(prediction))


def _scores(scorer: str, records: Sequence[Record]) -> Iterator[Observation]:
    for record in records:
        if record.scores and (score := record.scores.get(scorer)) is not None:
            yield Observation(record, score.value, score.error, score.invalid)
        elif record.is_unanswered:
            if scorer not in record.exempt_from:
                yield Observation(record, 0.0, True)
        elif isinstance(has_fault := (record.details or {}).get(scorer), bool):
            yield _of_record(record, float(has_fault))


def _fields(scorer: str, records: Sequence[Record]) -> dict[str, Measure]:
    found = defaultdict(list)
    for record, score in scored_by(scorer, records):
        for name, is_right in (score.fields or {}).items():
            found[name].append(Observation(record, float(is_right)))
    return {name: _measure(SCORE, each) for name, each in found.items()}


def _agreement(scorer: str, records: Sequence[Record]) -> float | None:
    panels = [score.panel for _, score in scored_by(scorer, records) if score.panel]
    questions = sum(panel["questions"] for panel in panels)
    return sum(panel["unanimous"] for panel in panels) / questions if questions else None


def _chances(records: Sequence[Record], k: int, *, of_all: bool) -> Iterator[Observation]:
    """For each question, the chance that any or all of k tries pass, drawn from its repeats."""
    questions = defaultdict(list)
    for record in records:
        if record.outcome != "skipped":
            questions[record.sample_id, record.swapped].append(record)
    for tries in questions.values():
        if ways := comb(len(tries), k):
            passed = sum(record.outcome == "passed" for record in tries)
            good = comb(passed, k) if of_all else ways - comb(len(tries) - passed, k)
            outcomes = {record.outcome for record in tries}
            yield Observation(tries[0], good / ways, "error" in outcomes, "invalid" in outcomes)


def paid_for(records: Sequence[Record]) -> list[tuple[Record, Usage]]:
    """An answer from the cache or from a column tells nothing of cost or time."""
    usages = ((record, record.answer_usage) for record in records if record.outcome != "skipped")
    return [(r, used) for r, used in usages if (used.calls or used.cost) and not used.cached_calls]


def expenses(metric: str, paid: Sequence[tuple[Record, Usage]]) -> Iterator[float | None]:
    """One value for each record."""
    if metric == LATENCY:
        yield from (record.seconds for record, _ in paid)
        return
    good = [u.known_cost for r, u in paid if not (r.is_unanswered or r.outcome == "invalid")]
    dearest, usual = (max(good), mean(good)) if good else (None, 0.0)
    for record, used in paid:
        cost = used.cost
        # Failing is often cheap, and must not lower the mean.
        if record.is_unanswered:
            cost = None if dearest is None else max(used.known_cost, dearest)
        elif record.outcome == "invalid" and cost is not None:
            cost = max(cost, usual)
        yield cost
