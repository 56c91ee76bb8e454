"""Comparing a run with an older one: its primary score, then each metric and each slice."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain, starmap
from operator import eq
from typing import NamedTuple, cast

from pytest_arena.analysis.early_stop import ended_by_its_data
from pytest_arena.analysis.metrics import (
    MACRO_F1,
    SCORE,
    SampleValues,
    faults_of,
    metrics_of,
    observations,
    sample_values,
)
from pytest_arena.analysis.report import Change
from pytest_arena.analysis.usage import expenses_of
from pytest_arena.core.errors import ArenaError
from pytest_arena.core.gates import COST, EXPENSES, LATENCY
from pytest_arena.core.records import TEST, Json, Record, Sample
from pytest_arena.core.settings import Gate
from pytest_arena.core.text import as_text
from pytest_arena.data.slices import Slice, is_in, slice_key, slices_of
from pytest_arena.stats.comparison import compare, holm, pairing, verdict
from pytest_arena.stats.intervals import case_of, mean, percentile
from pytest_arena.stats.macro_f1 import Guess, macro_f1, macro_f1_difference
from pytest_arena.store.header import BaselineScores, Header
from pytest_arena.store.identity import changed_surroundings
from pytest_arena.store.pairing import leave_out_changed, require_comparable
from pytest_arena.store.run import Run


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


def as_baseline(
    old: Run, results: list[Record], further: Iterable[str] = (), *, with_errors: bool = False
) -> BaselineScores:
    """Each sample's score, and its values of the run's metrics and of any `further` ones."""
    records = [*results, *old.advised_on()]
    values = {
        name: sample_values(name, records, with_errors=with_errors)
        for name in (SCORE, *metrics_of(old.header, records), *further)
    }
    return BaselineScores(
        errors=_count_errors(records),
        scores=values.pop(SCORE),
        metrics={name: found for name, found in values.items() if found},
    )


def old_trials(old: Run) -> dict[str, list[Json]]:
    """What the page sets beside each sample's new answers."""
    if not old.has_answers:
        return {}
    found = defaultdict(list)
    for record in old.results():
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


def old_values(baseline: BaselineScores, metric: str) -> SampleValues:
    return baseline.scores if metric == SCORE else baseline.metrics.get(metric, {})


def compare_runs(old: Run, new: Run, names: str) -> Change:
    """`names` says which two runs these are, for a message."""
    left_out = leave_out_changed([old, new])
    require_comparable(old, new, names)
    # A report alone tells neither clusters nor slices, but the other run may.
    samples = new.samples | old.samples | {key: s for key, s in new.samples.items() if s.row}
    clusters = {k: s.cluster for run in (old, new) for k, s in run.samples.items() if s.cluster}
    columns = {name: None for run in (new, old) for name in run.header.slices}
    header = new.header.replace(
        scale=max(old.header.scale, new.header.scale),
        slices=[name for name in columns if any(name in s.row for s in samples.values())],
    )
    sides = {"old": old, "new": new}
    results = {side: run.results() for side, run in sides.items()}
    baseline = as_baseline(old, results["old"], with_errors=True)
    records = [*results["new"], *new.advised_on()]
    baseline.other_surroundings = changed_surroundings(old.header, new.header)
    comparison = Comparison(baseline, header, samples, records, clusters, with_errors=True)
    found: Json = dict(comparison.change())
    if not found["paired"]:
        raise ArenaError(f"{names} have no finished sample in common. Resume them first.")
    unpaired = {*found["only_in_old"], *found["only_in_new"]}
    for side, run in sides.items():
        paired = [record for record in results[side] if record.sample_id not in unpaired]
        # A report alone does not tell what each sample cost.
        known = expenses_of(paired) | ({} if run.has_answers else {"cost": None})
        known |= {name: None for name in EXPENSES if name in run.header.unrecorded}
        for name, value in known.items():
            found.setdefault(name, {})[side] = value
    change = cast(Change, found)
    change["errors_are_paired"] = True
    if new.header.imported:
        change["other_inputs"] = left_out
    change["stopped_early"] = ended_by_its_data(old) or ended_by_its_data(new)
    change["unfinished"] = [side for side, run in sides.items() if not run.has_all(results[side])]
    return change


class Comparison:
    """The primary score is one test. Holm's correction is shared among the subjects that gates
    test, and apart from that among all that are shown, so that showing more weakens no gate.
    """

    def __init__(
        self,
        baseline: BaselineScores,
        header: Header,
        samples: Mapping[str, Sample],
        records: Sequence[Record],
        clusters: Mapping[str, str],
        gates: Collection[Gate] = (),
        *,
        with_errors: bool = False,
    ) -> None:
        """Without `with_errors`, a trial that erred pairs with nothing."""
        self._baseline, self._records, self._with_errors = baseline, records, with_errors
        self._clusters, self._scale = clusters, header.scale
        self._less_is_better = (*EXPENSES, *faults_of(header))
        self._values: dict[str, tuple[SampleValues, SampleValues]] = {}
        #: How the report spells each slice, by its column and its key.
        self._spellings: dict[tuple[str, str], str] = {}
        ids = list(dict.fromkeys([*baseline.scores, *(r.sample_id for r in records)]))
        finished = [samples[key] for key in dict.fromkeys(r.sample_id for r in records)]
        members = {Subject(name): ids for name in metrics_of(header, records)}
        for column in header.slices:
            self._spellings |= {(column, slice_key(v)): v for v in slices_of(finished, column)}
            known = (samples[key] for key in ids if key in samples)
            for value, part in slices_of(known, column).items():
                members[self._respelt(Subject(SCORE, ((column, value),)))] = part
        for subject in map(self._subject_of, gates):
            members[subject] = [k for k in ids if k in samples and is_in(samples[k], subject.slice)]
        members.pop(Subject(), None)

        compared = (
            (subject, self._compare(subject.metric, keys)) for subject, keys in members.items()
        )
        #: Only those of which both runs have a sample, and the primary score.
        self.found = {subject: found for subject, found in compared if found and found["paired"]}
        for found in self.found.values():
            found["unadjusted_p_value"] = found["p_value"]
        self._correct(list(self.found))
        tested = {self._subject_of(gate) for gate in gates if gate.no_regression}
        self._correct([subject for subject in self.found if subject in tested])
        self.found[Subject()] = self._compare(SCORE, ids)

    def of(self, gate: Gate) -> Json | None:
        return self.found.get(self._subject_of(gate))

    def unpaired(self, metric: str) -> tuple[int, int]:
        """How many samples have a value of a metric only in the new run, and how many it has."""
        old, new = self._values[metric]
        counted = {each.record.sample_id for each in observations(metric, self._records)}
        return len(new.keys() - old.keys()), len(counted)

    def change(self) -> Change:
        metrics, slices = {}, defaultdict[str, Json](dict)
        for (metric, part), found in self.found.items():
            if len(part) == 1:
                place = slices[part[0][0]].setdefault(part[0][1], {})
                others = place.setdefault("metrics", {})
                if metric == SCORE:
                    place |= found
                else:
                    others[metric] = found
            elif not part and metric != SCORE:
                metrics[metric] = found
        whole = self.found[Subject()] | {
            "old_errors": self._baseline.errors,
            "new_errors": _count_errors(self._records),
            "also_changed": self._baseline.also_changed,
            "other_surroundings": self._baseline.other_surroundings,
            "scored_again": self._baseline.scored_again,
            "metrics": metrics,
            "slices": dict(slices),
        }
        return cast(Change, whole)

    def _subject_of(self, gate: Gate) -> Subject:
        return self._respelt(Subject.of(gate))

    def _respelt(self, subject: Subject) -> Subject:
        part = ((name, self._spellings.get((name, slice_key(v)), v)) for name, v in subject.slice)
        return subject._replace(slice=tuple(part))

    def _correct(self, family: Sequence[Subject]) -> None:
        p_values = holm([self.found[subject]["unadjusted_p_value"] for subject in family])
        for subject, p_value in zip(family, p_values, strict=True):
            found = self.found[subject]
            gain = -found["delta"] if subject.metric in self._less_is_better else found["delta"]
            found |= {"p_value": p_value, "verdict": verdict(gain, p_value)}

    def _compare(self, metric: str, ids: list[str]) -> Json:
        if metric not in self._values:
            new = sample_values(metric, self._records, with_errors=self._with_errors)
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
    paired: dict[object, tuple[list[Guess], list[Guess]]] = {}
    as_guess = cache(Guess)  # a stored one is a list
    for key in shared:
        earlier, later = paired.setdefault(case_of(key, clusters.get(key, "")), ([], []))
        earlier += starmap(as_guess, old[key])
        later += starmap(as_guess, new[key])
    was, now = ({k: sum(starmap(eq, v)) / len(v) for k, v in run.items()} for run in (old, new))
    before, after = (macro_f1(chain(*side)) for side in zip(*paired.values(), strict=True))
    return {
        **macro_f1_difference(paired.values()).to_json(),
        "old_score": before,
        "new_score": after,
        "cases": len(paired),
        **pairing(was, now),
    }


def _latency(
    old: SampleValues, new: SampleValues, shared: list[str], clusters: Mapping[str, str]
) -> Json:
    """The test is of which run has more of the slowest twentieth of all trials."""
    before, after = ([s for key in shared for s in run[key]] for run in (old, new))
    cut = percentile(before + after, 0.95)
    was, now = ({k: mean([s <= cut for s in run[k]]) for k in shared} for run in (old, new))
    found = compare(was, now, clusters)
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
