"""The table of trials and their details, within a size budget. What went wrong comes first."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice, zip_longest

from pytest_arena.data.messages import parse_messages
from pytest_arena.records import JUDGE, Json, Record, Sample, Score, Trial
from pytest_arena.reports.html.breakdown import Breakdown
from pytest_arena.reports.html.excerpts import Excerpter, short
from pytest_arena.reports.html.page import encode, size_of
from pytest_arena.text import as_text, fold
from pytest_arena.traces import ToolCall

MAX_ROWS = 20_000
ROWS_BUDGET = 2_000_000  # bytes
#: For all the page's data.
BUDGET = 4_000_000
#: Characters in one text: the smaller the run, the more.
MIN_TEXT_LIMIT, MAX_TEXT_LIMIT = 10_000, 200_000
_STEPS_ROOM = 600_000
_TEXTS_PER_PART = 4
_ROWS_AT_ONCE = 200
_BRIEF = 100  # as in elements.js
#: "faulted" is a trial that passed, although a scorer that does not decide failed it.
_FAILURES = ("error", "broken", "invalid", "wrong", "faulted")
_NOT_RUN = Record(outcome="not_run")


class Listing:
    def __init__(
        self,
        report: Json,
        header: Json,
        samples: Mapping[str, Sample],
        trials: Sequence[Trial],
        records: Sequence[Record | None],
        breakdown: Breakdown,
    ) -> None:
        self._samples, self._trials, self._breakdown = samples, trials, breakdown
        self._answer_column = header["agent"].get("column")
        self._failed = [s["failed"] for s in header.get("scorers", {}).values() if "failed" in s]
        self._records = [record or _NOT_RUN for record in records]
        self._baseline: Mapping[str, float] = header.get("baseline", {}).get("scores", {})
        self._marks = _marks(report, self._records)
        share = BUDGET // max(len(trials), 1)
        self._text_limit = min(max(MIN_TEXT_LIMIT, share // _TEXTS_PER_PART), MAX_TEXT_LIMIT)

    def blocks(self, taken: int) -> dict[str, str]:
        """Encoded JSON, beside `taken` bytes of other data. The nth detail is the nth row's."""
        urgent = self._most_urgent()
        rows, listed = self._rows(urgent)
        details, inputs, shortened = self._details(urgent[:listed], BUDGET - taken - size_of(rows))
        extent = {
            "total": len(self._trials),
            "listed": listed,
            "detailed": len(details),
            "shortened": shortened,
            "unlisted": self._outcomes_beyond(urgent[:listed]),
            "undetailed": Counter(self._records[n].outcome for n in urgent[len(details) : listed]),
        }
        return {
            "extent": encode(extent),
            "rows": rows,
            "details": f"[{','.join(details)}]",
            "inputs": f"[{','.join(inputs)}]",
        }

    def _most_urgent(self) -> list[int]:
        """The kinds of failure take turns, so that a flood of one does not hide the others."""
        kinds = defaultdict(list)
        for position, record in enumerate(self._records):
            marks = self._marks.get(record.sample_id, ())
            kind: str = record.outcome
            if kind == "wrong" and "broken" in marks:
                kind = "broken"
            elif kind == "passed" and _objection(record):
                kind = "faulted"
            elif kind == "passed" and "fixed" in marks:
                kind = "fixed"
            kinds[kind].append(position)
        turns = zip_longest(*(kinds[kind] for kind in _FAILURES))
        failures = (position for position in chain.from_iterable(turns) if position is not None)
        everything = chain(failures, kinds["fixed"], kinds["passed"], kinds["not_run"])
        return list(islice(everything, MAX_ROWS))

    def _rows(self, positions: list[int]) -> tuple[str, int]:
        parts, room, listed = [], ROWS_BUDGET, 0
        while batch := positions[listed : listed + _ROWS_AT_ONCE]:
            part = encode([self._row(position) for position in batch])[1:-1]
            if (room := room - size_of(part)) < 0:
                break
            parts.append(part)
            listed += len(batch)
        return f"[{','.join(parts)}]", listed

    def _row(self, position: int) -> list[object]:
        """In the order of `COLUMNS` in table.js."""
        trial, record = self._trials[position], self._records[position]
        sample = self._samples[trial.sample_id]
        marks = self._marks.get(sample.id, []) + ["advisory"] * record.advisory
        return [
            position,
            short(sample.id),
            trial.repeat,
            int(trial.swapped),
            record.outcome,
            round(record.score, 6),
            short(sample.label.strip()),
            short(record.prediction.strip()),
            short((record.message or _objection(record)).partition("\n")[0], 120),
            round(record.seconds, 4),
            short(sample.group),
            marks,
            self._breakdown.tags_of(sample, record),
        ]

    def _details(self, positions: list[int], room: int) -> tuple[list[str], list[str], int]:
        """The trials' details, their samples' columns, and how many trials lost some text."""
        details: list[str] = []
        inputs: list[str] = []
        known: dict[str, tuple[int, bool]] = {}  # a sample's trials share its columns
        shortened = 0
        for position in positions:
            sample, record = (
                self._samples[self._trials[position].sample_id],
                self._records[position],
            )
            excerpt, columns = Excerpter(self._text_limit), ""
            if sample.id not in known:
                columns = encode(self._columns(sample, record, excerpt))
                known[sample.id] = len(inputs), excerpt.cut
            index, excerpt.cut = known[sample.id]
            detail = self._detail(sample, record, excerpt)
            encoded = encode(detail | {"inputs": index, "cut": excerpt.cut})
            if (room := room - size_of(encoded) - size_of(columns)) < 0:
                break
            details.append(encoded)
            inputs += [columns] if columns else []
            shortened += excerpt.cut
        return details, inputs, shortened

    def _columns(self, sample: Sample, record: Record, excerpt: Excerpter) -> object:
        """Each column's text, or its messages if it holds a conversation."""
        room = _TEXTS_PER_PART * self._text_limit
        columns: list[object] = []
        left = _TEXTS_PER_PART * room
        for position, (name, text) in enumerate(sample.row.items()):
            if left < 0:
                excerpt.cut = True
                return [*columns, ["...", f"[... {len(sample.row) - position:,} more ...]"]]
            is_answer = name == self._answer_column and (
                text == record.prediction or bool(record.answer.messages)
            )
            if is_answer or (text == sample.label and len(text) > _BRIEF):  # each has its own place
                continue
            messages = parse_messages(text)
            is_plain = not messages or messages[0]["content"] is text
            columns.append([short(name), excerpt(text if is_plain else messages, room)])
            left -= min(len(text), self._text_limit if is_plain else room) + len(name) + 100
        return columns

    def _detail(self, sample: Sample, record: Record, excerpt: Excerpter) -> Json:
        room = _TEXTS_PER_PART * self._text_limit
        details = dict(record.details or {})
        steps = details.pop("steps") if isinstance(details.get("steps"), list) else []
        if steps:  # they tell what its long transcript would
            room = self._text_limit
        parts = {
            "id": sample.id,
            "label": sample.label,
            "cluster": sample.cluster,
            "answer": record.prediction,
            "message": record.message,
            "output": record.output,
            "transcript": record.transcript,
            "details": details,
            "verdicts": _further_verdicts(record),
        } | self._structures(sample, record)
        found = {name: excerpt(part, room) for name, part in parts.items() if part}
        if steps:
            found["steps"] = excerpt(steps, _STEPS_ROOM)
            found["step_count"] = len(steps)
        if record.scores and (names := self._breakdown.scorers):
            found["scores"] = [_scored(record.scores.get(name), excerpt) for name in names]
        if sample.id in self._baseline:
            found["baseline"] = self._baseline[sample.id]
        return found | {"usage": record.usage}

    def _structures(self, sample: Sample, record: Record) -> Json:
        """Where the answer is JSON, it and the label have a line for each field."""
        answer, texts = record.answer, {}
        is_structured = isinstance(answer.output, dict | list)
        if is_structured or any(score.fields for score in (record.scores or {}).values()):
            texts = {"answer": record.prediction, "label": sample.label}
        if is_structured and (output := as_text(answer.output)) != record.prediction:
            texts["structure"] = output
        found: Json = {name: _indented(text, self._text_limit) for name, text in texts.items()}
        return found | {
            "tool_calls": [_tool_call(call, self._failed) for call in answer.tool_calls]
        }

    def _outcomes_beyond(self, positions: list[int]) -> Mapping[str, int]:
        every: Counter[str] = Counter(record.outcome for record in self._records)
        return every - Counter(self._records[position].outcome for position in positions)


def _objection(record: Record) -> str:
    failed = (f"{name}: {each.reason}" for name, each in (record.scores or {}).items() if not each)
    return next(failed, "")


def _scored(score: Score | None, excerpt: Excerpter) -> list[object] | None:
    return None if score is None else [score.outcome, score.value, excerpt(score.reason, 0)]


def _tool_call(call: ToolCall, signs: list[str]) -> Json:
    """As text, since a browser would round long numbers. What is brief comes first, for a cut."""
    result = None if call.result is None else as_text(call.result)
    failed, arguments = call.has_failed(signs), as_text(call.arguments)
    return {"name": call.name, "failed": failed, "arguments": arguments, "result": result}


def _further_verdicts(record: Record) -> str:
    """What the judge told a marked test, or a scorer that did not pass its reason on."""
    said = [call.answer.output for call in record.calls if call.role == JUDGE and not call.error]
    known = [score.reason for score in (record.scores or {}).values()]
    verdicts = (f"{each['verdict']}: {each['reason']}".removesuffix(": ") for each in said)
    return "\n\n".join(text for text in verdicts if not any(text in reason for reason in known))


def _indented(text: str, limit: int) -> str:
    if len(text) <= limit and text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.dumps(json.loads(text), ensure_ascii=False, indent=2)
    return text


def _marks(report: Json, records: Sequence[Record]) -> dict[str, list[str]]:
    """What the comparison, the repeats and the swap found out about each sample."""
    comparison = report.get("comparison", {})
    marked = {
        "fixed": comparison.get("fixed", ()),
        "broken": comparison.get("broken", ()),
        "unstable": report.get("repeats", {}).get("unstable_ids", ()),
        "order-dependent": _order_dependent(records) if "swap" in report else (),
    }
    marks = defaultdict(list)
    for mark, ids in marked.items():
        for sample_id in ids:
            marks[sample_id].append(mark)
    return marks


def _order_dependent(records: Sequence[Record]) -> set[str]:
    answers = defaultdict(set)
    for record in records:
        if record.outcome in ("passed", "wrong"):
            answers[record.sample_id, record.repeat].add(fold(record.prediction))
    return {sample_id for (sample_id, _), given in answers.items() if len(given) > 1}
