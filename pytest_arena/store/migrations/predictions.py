"""Runs that have verdicts but no calls, such as a bare `predictions.csv`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_arena.core.files import PREDICTIONS, display_path, sha256
from pytest_arena.core.records import (
    CHECKPOINT,
    ONLY_CALL,
    TEST,
    UNKNOWN_CALLS,
    Answer,
    Call,
    Json,
    Record,
    Sample,
    Trial,
    Usage,
    total,
)
from pytest_arena.core.roles import MAIN
from pytest_arena.core.text import fold
from pytest_arena.store.events import Event
from pytest_arena.store.header import Dataset, Header
from pytest_arena.store.identity import header_of
from pytest_arena.store.run import Run

if TYPE_CHECKING:
    from pytest_arena.domains.base import Domain


def run_of_predictions(folder: Path, domain: "Domain") -> Run:
    """A row without a prediction is an invalid answer."""
    file, rows = folder / PREDICTIONS, domain.restore(folder)
    run = Run(header_of(domain))
    run.header.dataset = Dataset(display_path(file), sha256(file), demo=False)
    run.header.roles = {MAIN: {"kind": "unknown", "name": "unknown"}}
    run.header.unrecorded = [TEST]
    for position, (sample, record) in enumerate(rows):
        run.add_sample(sample, position, sample.fingerprint() if sample.inputs else "")
        run.selected.add(Trial(sample.id))
        record = record or Record(outcome="invalid", message="answered nothing")
        for event in events_of(record, sample, domain):
            run.add(Trial(sample.id), event)
    return run


def events_of(record: Record, sample: Sample, domain: "Domain") -> list[Event]:
    """What a journal would have held of a record that `Domain.restore` gave."""
    kept = []
    if domain.answer_checkpoint and record.prediction:
        kept.append(Call(CHECKPOINT + domain.answer_checkpoint, Answer(record.prediction)))
    if record.outcome == "not_run":
        return [*kept]
    return [*kept, *split(record.assign(sample, Trial(sample.id)), kept, header_of(domain))]


def split(record: Record, earlier: list[Call], header: Header) -> tuple[Call, Record]:
    """The call that a record stands for beyond its checkpoints, and the verdict alone."""
    saved = [call for call in earlier if call.is_checkpointed]
    usage, text = usage_beyond(record.usage, saved), record.prediction
    key, role = UNKNOWN_CALLS, ""
    if header.domain == "imo_proof" and (text := (record.details or {}).get("grade", "")):
        key, role = ONLY_CALL.format(role="grader"), "grader"
    elif record.outcome == "error" and not saved:
        key, role, text = ONLY_CALL.format(role=MAIN), MAIN, ""
    elif not saved and usage.calls + usage.cached_calls <= 1:
        if text or record.outcome == "invalid":  # otherwise the domain did not keep the answer
            key, role = ONLY_CALL.format(role=MAIN), MAIN
        sides = list(header.sides) if record.swapped else []
        text = dict(zip(sides, reversed(sides), strict=True)).get(fold(text), text)
    answer = Answer(
        text, messages_beyond(record.transcript, saved), usage=usage, seconds=record.seconds
    )
    error = (record.message or "an error") if record.outcome == "error" else ""
    verdict = replace(record, usage=Usage(), output="", transcript=None)
    return Call(key, answer, role, record.output, error), verdict


def usage_beyond(usage: Usage, saved: list[Call]) -> Usage:
    spent = total(call.answer.usage for call in saved)
    rest = usage.plus(Usage(*(-(amount or 0) for amount in spent)))  # type: ignore[arg-type]
    return rest._replace(known_part=0.0)


def messages_beyond(transcript: list[dict[str, str]] | None, saved: list[Call]) -> list[Json]:
    return list(transcript or [])[sum(len(call.answer.messages) for call in saved) :]
