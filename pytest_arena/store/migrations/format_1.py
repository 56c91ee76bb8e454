"""Reading what stored an answer only as part of its verdict: format 1, and bare predictions."""

from dataclasses import replace

from pytest_arena.core.records import (
    CHECKPOINT,
    MAIN,
    ONLY_CALL,
    TEST,
    Answer,
    Call,
    Json,
    Record,
    Score,
    Trial,
    Usage,
    known_fields,
    total,
)
from pytest_arena.core.text import fold
from pytest_arena.store.events import Scored
from pytest_arena.store.run import Run

#: The key of calls that cannot be replayed, and are kept for what they cost.
UNKNOWN_CALLS = "unknown"
_GATE_KEYS = ("min_score", "max_drop", "max_errors", "early_stop")


def migrate_header(header: Json) -> Json:
    settings = header.get("settings", {})
    gate = {key: settings[key] for key in _GATE_KEYS if key in settings}
    return header | {
        "marked": header.get("judged_by_test", False),
        "classifies": header.get("can_ensemble") and header["domain"] != "exact_match",
        "gate": gate,
        "format": 1,
    }


def apply(run: Run, name: str, fields: Json) -> bool:
    """Returns False for an event that means in format 1 what it means today."""
    trial = Trial(*fields.get("trial", [""]))
    saved = [call for call in run.calls.get(trial, ()) if call.is_checkpointed]
    match name:
        case "record":
            record = Record.from_json(fields)
            for event in split(record, run.calls.get(record.trial, []), run.header):
                run.add(record.trial, event)
        case "checkpoint":
            state = fields["state"]  # its usage and transcript are of the whole trial so far
            usage = _less(Usage(*state.get("usage", ())), saved)
            answer = Answer(state["value"], _rest(state.get("transcript"), saved), usage=usage)
            role = MAIN if usage.calls or usage.cached_calls or not saved else ""
            run.add(trial, Call(CHECKPOINT + fields["name"], answer, role))
        case "judgement":
            passed = fields["failure"] is None
            run.add(trial, Scored(TEST, Score(float(passed), passed, fields["failure"] or "")))
        case "abandon":
            run.write_off(MAIN, _less(Usage(**known_fields(Usage, fields["usage"])), saved))
        case "reopen":
            for trial, calls in run.calls.items():
                if any(call.is_checkpointed for call in calls):
                    run.records.pop(trial, None)
        case _:
            return False
    return True


def split(record: Record, earlier: list[Call], header: Json) -> tuple[Call, Record]:
    """The call that a record stands for beyond its checkpoints, and the verdict alone."""
    saved = [call for call in earlier if call.is_checkpointed]
    usage, text = _less(record.usage, saved), record.prediction
    key, role = UNKNOWN_CALLS, ""
    if header.get("domain") == "imo_proof" and (text := (record.details or {}).get("grade", "")):
        key, role = ONLY_CALL.format(role="grader"), "grader"
    elif record.outcome == "error" and not saved:
        key, role, text = ONLY_CALL.format(role=MAIN), MAIN, ""
    elif not saved and usage.calls + usage.cached_calls <= 1:
        if text or record.outcome == "invalid":  # otherwise the domain did not keep the answer
            key, role = ONLY_CALL.format(role=MAIN), MAIN
        sides = list(header.get("sides", ())) if record.swapped else []
        text = dict(zip(sides, reversed(sides), strict=True)).get(fold(text), text)
    answer = Answer(text, _rest(record.transcript, saved), usage=usage, seconds=record.seconds)
    error = record.message or "an error" if record.outcome == "error" else ""
    verdict = replace(record, usage=Usage(), output="", transcript=None)
    return Call(key, answer, role, record.output, error), verdict


def _less(usage: Usage, saved: list[Call]) -> Usage:
    spent = total(call.answer.usage for call in saved)
    rest = usage.plus(Usage(*(-(amount or 0) for amount in spent)))  # type: ignore[arg-type]
    return rest._replace(known_part=0.0)


def _rest(transcript: list[dict[str, str]] | None, saved: list[Call]) -> list[Json]:
    return list(transcript or [])[sum(len(call.answer.messages) for call in saved) :]
