"""The table's rows, and the order in which trials get room within the page."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest

from pytest_arena.analysis.report import Report
from pytest_arena.analysis.stability import inconsistent_ids
from pytest_arena.core.records import Record, Sample, Trial
from pytest_arena.render.html import parts
from pytest_arena.render.html.breakdown import Breakdown
from pytest_arena.render.html.details import Details
from pytest_arena.render.html.excerpts import short
from pytest_arena.store.header import Header

#: "faulted" is a trial that passed, although a scorer that does not decide failed it.
_FAILURES = ("error", "broken", "invalid", "wrong", "faulted")
#: As `logging` and `warnings` write one.
_WARNING = re.compile(r"\b(?:WARNING|ERROR|CRITICAL)\b|Warning: ")
_NOT_RUN = Record(outcome="not_run")


class Listing:
    def __init__(
        self,
        report: Report,
        header: Header,
        samples: Mapping[str, Sample],
        trials: Sequence[Trial],
        records: Sequence[Record | None],
        breakdown: Breakdown,
    ) -> None:
        self._samples, self._trials, self._breakdown = samples, trials, breakdown
        self._records = [record or _NOT_RUN for record in records]
        self._details = Details(header, breakdown.scorers)
        self._marks = _marks(report, records)

    def write(self, store: parts.Parts) -> dict[str, str]:
        order = self._most_urgent()
        return store.write(parts.in_parts(map(self._row, order)), self._detail_parts(order))

    def _most_urgent(self) -> list[int]:
        """The kinds of failure take turns, so that a flood of one does not hide the others."""
        kinds = defaultdict(list)
        for position, record in enumerate(self._records):
            marks = self._marks.get(record.sample_id, ())
            kind: str = record.outcome
            if kind == "wrong" and "broken" in marks:
                kind = "broken"
            elif kind == "passed" and record.scores and not all(record.scores.values()):
                kind = "faulted"
            elif kind == "passed" and "fixed" in marks:
                kind = "fixed"
            kinds[kind].append(position)
        turns = zip_longest(*(kinds.pop(kind, ()) for kind in _FAILURES))
        failures = (position for position in chain.from_iterable(turns) if position is not None)
        return list(chain(failures, kinds.pop("fixed", ()), *kinds.values()))

    def _row(self, position: int) -> list[object]:
        """In the order of `rowOf` in parts.js."""
        trial, record = self._trials[position], self._records[position]
        sample = self._samples[trial.sample_id]
        marks = self._marks.get(sample.id, ())
        if record.output:
            marks = (*marks, "warned" if _WARNING.search(record.output) else "printed")
        return [
            position,
            short(sample.id),
            trial.repeat,
            int(trial.swapped),
            record.kind,
            round(record.score, 6),
            short(self._details.label_of(sample).strip()),
            short(record.prediction.strip()),
            short((record.message or _objection(record)).partition("\n")[0], 120),
            round(record.seconds, 4),
            short(sample.group),
            marks,
            self._breakdown.tags_of(sample, record),
        ]

    def _detail_parts(self, order: list[int]) -> Iterator[parts.Part]:
        """Within a part, a sample's first trial has its columns, and the others say which it is."""
        part, first = parts.Part(), dict[str, int]()
        for position in order:
            trial, record = self._trials[position], self._records[position]
            sample = self._samples[trial.sample_id]
            detail = self._details.of(sample, trial, record)
            if (index := first.setdefault(sample.id, part.size)) == part.size:
                detail["columns"] = self._details.columns_of(sample, record)
            else:
                detail["columns"] = index
            part.add(detail)
            if part.is_full:
                yield part
                part, first = parts.Part(), {}
        if part.size:
            yield part


def _objection(record: Record) -> str:
    if not record.scores:
        return ""
    failed = (f"{name}: {each.reason}" for name, each in record.scores.items() if not each)
    return next(failed, "").removesuffix(": ")


def _marks(report: Report, records: Sequence[Record | None]) -> dict[str, tuple[str, ...]]:
    """What the comparison, the repeats and the swap found out about each sample."""
    comparison = report.comparison or {}
    marked: dict[str, Iterable[str]] = {
        "fixed": comparison.get("fixed", ()),
        "broken": comparison.get("broken", ()),
        "unstable": report.repeats["unstable_ids"] if report.repeats else (),
        "inconsistent": inconsistent_ids(filter(None, records)) if report.swap else (),
    }
    marks: dict[str, tuple[str, ...]] = {}
    for mark, ids in marked.items():
        for sample_id in ids:
            marks[sample_id] = (*marks.get(sample_id, ()), mark)
    return marks
