"""Comparing a run with an older one: its primary score, then each metric and each slice."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pytest_arena.errors import ArenaError
from pytest_arena.records import TEST, Json, Record, Sample
from pytest_arena.reports.sections.early_stop import ended_by_its_data
from pytest_arena.reports.sections.metrics import (
    COST,
    EXPENSES,
    LATENCY,
    MACRO_F1,
    SCORE,
    SampleValues,
    Slice,
    faults_of,
    is_in,
    metrics_of,
    sample_values,
    values_in,
)
from pytest_arena.reports.sections.usage import expenses_of
from pytest_arena.settings import Gate
from pytest_arena.stats.comparison import compare, holm, verdict
from pytest_arena.stats.intervals import case_of, mean, percentile
from pytest_arena.stats.macro_f1 import Guess, macro_f1, macro_f1_difference
from pytest_arena.store.pairing import also_changed, require_same_data
from pytest_arena.store.run import Run
from pytest_arena.text import as_text


class Subject(NamedTuple):
    """A metric, on a slice or on all samples."""

    metric: str = SCORE
    slice: Slice = ()

    @classmethod
    def of(cls, gate: Gate) -> "Subject":
        return cls(gate.metric, tuple(sorted((gate.slice or {}).items())))

    def __str__(self) -> str:
        where = " and ".join(f"{column} is {value}" for column, value in self.slice)
        return f"{self.metric} where {where}" if where else self.metric


def as_baseline(old: Run, new: Run, further: Iterable[str] = ()) -> Json:
    """All that comparing needs of the old run, as JSON. `further` metrics are kept too."""
    records = old.results()
    names = dict.fromkeys([*metrics_of(old.header, records), *further])
    return {
        "errors": _count_errors(records),
        "scores": sample_values(SCORE, records),
        "metrics": {name: values for name in names if (values := sample_values(name, records))},
        "also_changed": also_changed(old, new),
    }


def tells_answers(run: Run) -> bool:
    """False of a run that was read from its report alone."""
    return "suite" in run.header


def old_trials(old: Run) -> dict[str, list[Json]]:
    """What the page sets beside each sample's new answers."""
    found = defaultdict(list)
    for record in old.results() if tells_answers(old) else ():
        scores = (record.scores or {}).items()
        told = {
            "repeat": record.repeat,
            "swapped": record.swapped,
            "answer": record.prediction,
            "message": record.message,
            "scores": [[name, s.outcome, s.value, s.reason] for name, s in scores if name != TEST],
            "tool_calls": [[c.name, as_text(c.arguments)] for c in record.answer.tool_calls],
        }
        verdict = {"outcome": record.kind, "score": record.score}
        found[record.sample_id].append(verdict | {k: v for k, v in told.items() if v})
    return dict(found)


def old_values(baseline: Json, metric: str) -> SampleValues:
    found = baseline["scores"] if metric == SCORE else baseline.get("metrics", {}).get(metric, {})
    return dict(found)


def compare_runs(old: Run, new: Run, names: str) -> Json:
    """`names` says which two runs these are, for a message."""
    require_same_data(old, new, names)
    # A report alone tells neither clusters nor slices, but the other run may.
    samples = old.samples | {key: sample for key, sample in new.samples.items() if sample.row}
    samples = new.samples | samples
    clusters = {k: s.cluster for run in (old, new) for k, s in run.samples.items() if s.cluster}
    columns = {name: None for run in (new, old) for name in run.header.get("slices", ())}
    header = new.header | {
        "scale": max(old.header["scale"], new.header["scale"]),
        "slices": [name for name in columns if any(name in s.row for s in samples.values())],
    }
    found = Comparison(as_baseline(old, new), header, samples, new.results(), clusters).to_json()
    if not found["paired"]:
        raise ArenaError(f"{names} have no finished sample in common. Resume them first.")
    unpaired = {*found["only_in_old"], *found["only_in_new"]}
    for side, run in (("old", old), ("new", new)):
        paired = [record for record in run.results() if record.sample_id not in unpaired]
        # A report alone does not tell what each sample cost.
        known = expenses_of(paired) | ({} if "suite" in run.header else {"cost": None})
        for name, value in known.items():
            found.setdefault(name, {})[side] = value
    return found | {"stopped_early": ended_by_its_data(old) or ended_by_its_data(new)}


class Comparison:
    """The primary score is one test. All the rest share Holm's correction."""

    def __init__(
        self,
        baseline: Json,
        header: Json,
        samples: Mapping[str, Sample],
        records: Sequence[Record],
        clusters: Mapping[str, str],
        gated: Iterable[Subject] = (),
    ) -> None:
        self._baseline, self._records = baseline, records
        self._clusters, self._scale = clusters, header["scale"]
        self._values: dict[str, tuple[SampleValues, SampleValues]] = {}
        ids = list(dict.fromkeys([*baseline["scores"], *(r.sample_id for r in records)]))
        members = {Subject(name): ids for name in metrics_of(header, records)}
        for column in header.get("slices", ()):
            parts = defaultdict(list)
            for key in filter(samples.__contains__, ids):
                for value in values_in(samples[key], column):
                    parts[Subject(SCORE, ((column, value),))].append(key)
            members |= sorted(parts.items())
        for subject in gated:
            members[subject] = [k for k in ids if k in samples and is_in(samples[k], subject.slice)]
        members.pop(Subject(), None)

        compared = (
            (subject, self._compare(subject.metric, keys)) for subject, keys in members.items()
        )
        #: Only those of which both runs have a sample, and the primary score.
        self.of = {subject: found for subject, found in compared if found and found["paired"]}
        for (subject, found), p_value in zip(
            self.of.items(), holm([found["p_value"] for found in self.of.values()]), strict=True
        ):
            less_is_better = subject.metric in (*EXPENSES, *faults_of(header))
            gain = -found["delta"] if less_is_better else found["delta"]
            found["unadjusted_p_value"] = found["p_value"]
            found |= {"p_value": p_value, "verdict": verdict(gain, p_value)}
        self.of[Subject()] = self._compare(SCORE, ids)

    def to_json(self) -> Json:
        metrics, slices = {}, defaultdict[str, Json](dict)
        for (metric, part), found in self.of.items():
            if len(part) == 1:
                place = slices[part[0][0]].setdefault(part[0][1], {})
                place |= found if metric == SCORE else {}
                place.setdefault("metrics", {}).update({} if metric == SCORE else {metric: found})
            elif not part and metric != SCORE:
                metrics[metric] = found
        return self.of[Subject()] | {
            "old_errors": self._baseline.get("errors", 0),
            "new_errors": _count_errors(self._records),
            "also_changed": self._baseline.get("also_changed", []),
            "metrics": metrics,
            "slices": dict(slices),
        }

    def _compare(self, metric: str, ids: list[str]) -> Json:
        if metric not in self._values:
            new = sample_values(metric, self._records)
            self._values[metric] = old_values(self._baseline, metric), new
        old, new = ({k: each[k] for k in ids if k in each} for each in self._values[metric])
        if metric in (MACRO_F1, *EXPENSES):
            if not (shared := [key for key in new if key in old]):
                return {}
            comparer = {MACRO_F1: _macro_f1, LATENCY: _latency, COST: _cost}[metric]
            return comparer(old, new, shared, self._clusters)
        return compare(old, new, self._clusters, self._scale if metric == SCORE else 1.0)


def _macro_f1(
    old: SampleValues, new: SampleValues, shared: list[str], clusters: Mapping[str, str]
) -> Json:
    paired: dict[object, tuple[list[Guess], list[Guess]]] = defaultdict(lambda: ([], []))
    for key in shared:
        for guesses, run in zip(
            paired[case_of(key, clusters.get(key, ""))], (old, new), strict=True
        ):
            guesses += [Guess(*guess) for guess in run[key]]
    right = ({k: mean([a == b for a, b in run[k]]) for k in run} for run in (old, new))
    before, after = (macro_f1(g for case in paired.values() for g in case[side]) for side in (0, 1))
    return (
        compare(next(right), next(right), clusters)
        | macro_f1_difference(paired.values()).to_json()
        | {"old_score": before, "new_score": after}
    )


def _latency(
    old: SampleValues, new: SampleValues, shared: list[str], clusters: Mapping[str, str]
) -> Json:
    """The test is of which run has more of the slowest twentieth of all trials."""
    before, after = ([s for key in shared for s in run[key]] for run in (old, new))
    cut = percentile(before + after, 0.95)
    quick = ({k: mean([s <= cut for s in run[k]]) for k in shared} for run in (old, new))
    found = compare(next(quick), next(quick), clusters)
    return _expense(found, percentile(before, 0.95), percentile(after, 0.95))


def _cost(
    old: SampleValues, new: SampleValues, shared: list[str], clusters: Mapping[str, str]
) -> Json:
    if any(run[key] is None for run in (old, new) for key in shared):
        return {}
    found = compare({key: old[key] for key in shared}, {key: new[key] for key in shared}, clusters)
    return _expense(found, found["old_score"], found["new_score"])


def _expense(found: Json, old: float, new: float) -> Json:
    kept = {key: found[key] for key in ("p_value", "test", "paired", "cases")}
    return kept | {"delta": new - old, "old_score": old, "new_score": new}


def _count_errors(records: Iterable[Record]) -> int:
    return sum(record.outcome == "error" for record in records)
