"""All that a trial's view shows, uncut. Whatever can wait is left for the browser to work out."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_arena.core.masking import MASK
from pytest_arena.core.records import Answer, Call, Json, Record, Sample, Score, Trial
from pytest_arena.core.roles import is_judge, judge_name
from pytest_arena.core.text import as_text
from pytest_arena.core.traces import ToolCall
from pytest_arena.data.messages import conversation_in, may_be_messages
from pytest_arena.render.html.excerpts import SHORT, exact
from pytest_arena.render.html.turns import turns_of
from pytest_arena.render.item_ids import item_ending
from pytest_arena.scorers.patterns import has_failed
from pytest_arena.scorers.time_limit import TooSlow
from pytest_arena.stats.intervals import mean
from pytest_arena.store.header import BaselineScores, Header

_BRIEF = 100  # as in elements.js
#: The keys of a score's details that the page shows, and what it calls them.
_SHOWN_DETAILS = {"output": "test_output", "calls": "marked_calls"}


class Details:
    def __init__(self, header: Header, scorers: Sequence[str]) -> None:
        self._scorers = scorers
        self._has_labels = header.shows_labels
        self._answer_column: Any = header.agent.get("column")
        self._failed = [scorer.failed for scorer in header.scorers.values() if scorer.failed]
        self._baseline = header.baseline or BaselineScores()
        self._header = header

    def label_of(self, sample: Sample) -> str:
        return sample.label if self._has_labels else ""

    def of(self, sample: Sample, trial: Trial, record: Record) -> Json:
        """Without what the trial's row already has in full."""
        found: Json = {}
        texts = (("id", sample.id), ("label", self.label_of(sample)), ("answer", record.prediction))
        for name, text in texts:
            if len(text) > SHORT or text != text.strip():
                found[name] = text
        if record.message:
            found["message"] = record.message
        if sample.cluster:
            found["cluster"] = sample.cluster
        if record.output:
            found["output"] = record.output
        if record.ending:
            found["ending"] = record.ending
        if record.details:
            found["details"] = exact(record.details)
        if record.usage.calls > 1 or any(record.usage[1:]):
            found["usage"] = record.usage
        if record.calls or record.transcript:
            self._add_calls(found, record, record.answer)
        if record.scores and self._scorers:
            found["scores"] = [_scored(record.scores.get(name)) for name in self._scorers]
            for name, score in record.scores.items():
                for key, value in score.details.items() if score.details else ():
                    if value and key in _SHOWN_DETAILS:
                        found.setdefault(_SHOWN_DETAILS[key], []).append([name, value])
        if sample.id in self._baseline.scores:
            found["old_score"] = self._baseline.scores[sample.id]
        if tries := self._baseline.trials.get(sample.id):
            found |= _counterparts(trial, record, tries)
        if self._header.rerun and MASK not in sample.id:
            found["item"] = item_ending(self._header, trial)
        return found

    def columns_of(self, sample: Sample, record: Record) -> list[tuple[str, object]]:
        """Without the answer and a long label, each of which has its own place."""
        row, answers = sample.row, self._answer_column
        if answers in row and (row[answers] == record.prediction or record.answer.messages):
            row = {name: text for name, text in row.items() if name != answers}
        if len(sample.label) > _BRIEF:
            row = {name: text for name, text in row.items() if text != sample.label}
        return [(name, readable(text)) for name, text in row.items()]

    def _add_calls(self, found: Json, record: Record, answer: Answer) -> None:
        is_structured = isinstance(answer.output, dict | list)
        if is_structured and (output := as_text(answer.output)) != record.prediction:
            found["structure"] = output
        if (record.transcript or answer.tool_calls) and (turns := turns_of(record, answer)):
            found["turns"] = turns
        if answer.tool_calls:
            found["tool_calls"] = [_tool_call(c, self._has_failed(c)) for c in answer.tool_calls]
        if answer.snapshot and "changes" in answer.snapshot:
            found["changed"], found["diff"] = answer.state["changed"], answer.state["diff"]
        elif answer.state is not None:
            found["state"] = as_text(answer.state)
        if verdicts := _further_verdicts(record):
            found["verdicts"] = verdicts

    def _has_failed(self, call: ToolCall) -> bool:
        try:
            return call.failed or any(has_failed(call, re.compile(s)) for s in self._failed)
        except TooSlow:  # its scorer has said so, and the page must not wait again
            self._failed = []
            return False


def readable(text: str) -> str:
    """The browser reads a conversation that is in JSON. One in another form becomes that here."""
    if not may_be_messages(text) or (text.startswith('[{"') and "\n" not in text):
        return text
    return as_text(conversation_in(text) or text)


def _counterparts(trial: Trial, record: Record, tries: Sequence[Json]) -> Json:
    """The baseline's same repeat, and another that shows better what was broken or fixed."""
    if len(tries) == 1:
        return {"old": tries[0]}
    asked = (trial.repeat, trial.swapped)
    alike = (t for t in tries if (t.get("repeat", 0), t.get("swapped", False)) == asked)
    same, loss = next(alike, tries[0]), mean([old["score"] for old in tries]) - record.score
    contrast = max([same, *tries], key=lambda old: old["score"] * loss)
    return {"old": same} if contrast is same else {"old": same, "contrast": contrast}


def _scored(score: Score | None) -> list[object] | None:
    if score is None:
        return None
    if not (parts := score.details and list(_parts_of(score))):
        return [score.outcome, score.value, score.reason]
    has_all = "parts" in (score.details or {}) or score.panel["questions"] == 1
    reason = score.reason.partition("\n")[0] if has_all else score.reason  # or it would come twice
    return [score.outcome, score.value, reason, parts]


def _parts_of(score: Score) -> Iterator[list[object]]:
    """Each criterion or check, then each member of the panel, in the form of a scorer's row."""
    members = [
        {"name": f"{name} alone"} | own for name, own in score.panel.get("members", {}).items()
    ]
    for number, part in enumerate([*(score.details or {}).get("parts", ()), *members], 1):
        name, reason = part["name"], part["reason"]
        if "weight" in part:
            name, reason = f"criterion {number}, weight {part['weight']:g}", f"{name}\n{reason}"
        yield [name, "passed" if part["passed"] else "wrong", part.get("value"), reason]


def _tool_call(call: ToolCall, failed: bool) -> Json:
    """As text, since a browser would round long numbers."""
    result = None if call.result is None else as_text(call.result)
    arguments = as_text(call.arguments)
    return {"name": call.name, "failed": failed, "arguments": arguments, "result": result}


def _further_verdicts(record: Record) -> str:
    """What the judge told a marked test, or a scorer that did not pass its reason on."""
    if not (calls := [call for call in record.calls if is_judge(call.role) and call.answer.output]):
        return ""
    scores = (record.scores or {}).values()
    reasons = [part[-1] for score in scores for part in _parts_of(score)]
    known = "\n".join(map(str, [*reasons, *(score.reason for score in scores)]))
    return "\n\n".join(text for text in map(_verdict, calls) if text not in known)


def _verdict(call: Call) -> str:
    said, name = call.answer.output, judge_name(call.role)
    text = f"{said['verdict']}: {said['reason']}".removesuffix(": ")
    return f"{name} says {text}" if name else text
