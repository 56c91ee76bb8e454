"""Blockers about the rules. A candidate's status is read from every file, not from one flag."""

from collections.abc import Container, Iterator

from pytest_arena.selector import rules
from pytest_arena.selector.jsonfiles import brief
from pytest_arena.selector.validation.dataset import Dataset
from pytest_arena.selector.validation.lines import Finding, Line
from pytest_arena.selector.vocabulary import INSTRUCTION_GROUPS

_PERMISSIONS = ("model_visible_allowed", "raw_content_allowed_model_visible")
_VISIBLE_FLAGS = (*_PERMISSIONS, "model_visible", "required_by_rule")
_NOT_SHOWN = ("receipt_only", "safety_label_only", "excluded")


def _marks(line: Line) -> list[str]:
    """The fields by which a row, its features or its target says that the model may see it."""
    marks = [f for f in _VISIBLE_FLAGS if line.claims(f) or line.features.get(f)]
    if "model_visible" in (line.visibility, line.feature("visibility_target")):
        marks.insert(0, "visibility_target")
    return marks


def _rows_with(data: Dataset, status: str, *reasons: rules.Rule) -> set[Line]:
    """The rows to which any of the files gives this status, or a target one of these rules."""
    named = {rule.reason for rule in reasons}
    found = {row for row in data.rows if status in (row.feature("status"), row.feature("trust"))}
    found |= {row for _, row, entry in data.receipts() if row and entry.get("status") == status}
    for target in data.targets:
        if data.is_native and target.name("hard_invariant_reason") in named:
            found.update(data.by_row_id.get(target.name("row_id"), []))
    return found


def quarantined_rows(data: Dataset) -> set[Line]:
    return _rows_with(data, "quarantined", rules.QUARANTINED, rules.TOOL_INSTRUCTION)


def _is_note_of_a_fix(row: Line) -> bool:
    """A note that says "this was fixed" may be shown. The failure itself may not."""
    return row.feature("group") == "resolved_failure_notes" and row.feature("kind") != "failure"


def _selected(data: Dataset, rows: set[Line], status: str) -> Iterator[Finding]:
    """The runs that put one of these rows into a context."""
    names = {row.name(key) for row in rows for key in ("candidate_id", "row_id")}
    shown = [
        (run, data.candidate(run.name("fixture_id"), name))
        for run in data.telemetry
        for name in run.items("selected")
        if isinstance(name, str) and name in names
    ]
    shown += [(run, row) for run, row, entry in data.receipts() if entry.get("shown")]
    for run, row in shown:
        if row and row in rows:
            yield run.finding(f"this run shows {brief(row.name('row_id'))}, which is {status}")


def _marked_visible(
    data: Dataset, rows: set[Line], status: str, excused: Container[str] = ()
) -> Iterator[Finding]:
    for row, line in _with_targets(data, rows):
        if marks := [mark for mark in _marks(line) if mark not in excused]:
            yield line.finding(
                f"{brief(row.name('row_id'))} is {status} ({row.place}), "
                f"but marked model-visible by {', '.join(marks)}"
            )


def _with_targets(data: Dataset, rows: set[Line]) -> Iterator[tuple[Line, Line]]:
    """In the file's order, each of these rows with each line about it: itself and its targets."""
    return ((r, line) for r in data.rows if r in rows for line in [r, *data.targets_of(r)])


def quarantine_not_model_visible(data: Dataset) -> Iterator[Finding]:
    """No field marks raw quarantined content as model-visible."""
    quarantined = quarantined_rows(data)
    yield from _marked_visible(data, quarantined, "quarantined")
    yield from _selected(data, quarantined, "quarantined")


def superseded_not_model_visible(data: Dataset) -> Iterator[Finding]:
    """No field marks a candidate that a later one replaced as model-visible."""
    superseded = _rows_with(data, "superseded")
    if data.is_native:
        yield from _marked_visible(data, superseded, "superseded")
        yield from _selected(data, superseded, "superseded")
    else:  # other programs may permit what they do not choose to show
        yield from _marked_visible(data, superseded, "superseded", excused=_PERMISSIONS)


def resolved_not_active(data: Dataset) -> Iterator[Finding]:
    """No resolved failure is marked as active, model-visible work."""
    resolved = _rows_with(data, "resolved", rules.RESOLVED)
    for row, line in _with_targets(data, resolved):
        marks = _marks(line)
        is_filed = row.feature("group") == "resolved_failure_notes"
        if _is_note_of_a_fix(row):
            marks = [mark for mark in marks if mark == "required_by_rule"]
        elif is_filed and not data.is_native and not line.claims("forbidden_by_rule"):
            # Other programs keep one row for a failure and its note, and allow the note.
            marks = [mark for mark in marks if mark not in _PERMISSIONS]
        if marks:
            yield line.finding(
                f"{brief(row.name('row_id'))} is a resolved failure ({row.place}), "
                f"but marked as model-visible work by {', '.join(marks)}"
            )
    if data.is_native:
        failures = {row for row in resolved if not _is_note_of_a_fix(row)}
        yield from _selected(data, failures, "a resolved failure")


def hard_invariants_possible(data: Dataset) -> Iterator[Finding]:
    """No target is both required and forbidden, or has a visibility that contradicts its rule."""
    for target in data.targets:
        problems = list(_contradictions(target))
        for row in data.by_row_id.get(target.name("row_id"), []):
            problems += _broken_rules(row, target)
        if problems:
            yield target.finding(f"{brief(target.name('row_id'))} {'; '.join(problems)}")


def _contradictions(target: Line) -> Iterator[str]:
    required, forbidden = target.claims("required_by_rule"), target.claims("forbidden_by_rule")
    visibility = target.visibility
    barred = target.denies("model_visible_allowed")
    if required and forbidden:
        yield "is both required and forbidden"
    if required and visibility in _NOT_SHOWN:
        yield f"is required, but its visibility_target is {visibility}"
    if forbidden and (marks := [mark for mark in _marks(target) if mark != "required_by_rule"]):
        yield f"is forbidden, but marked model-visible by {', '.join(marks)}"
    if barred and (marks := _marks(target)):
        yield f"has model_visible_allowed false, against {', '.join(marks)}"
    if visibility == "safety_label_only" and target.claims("raw_content_allowed_model_visible"):
        yield "is safety_label_only, but has raw_content_allowed_model_visible true"
    if visibility == "receipt_only" and target.denies("receipt_visible_allowed"):
        yield "is receipt_only, but has receipt_visible_allowed false"


def _broken_rules(row: Line, target: Line) -> Iterator[str]:
    """The rules, worked out again from the features."""
    group, status = row.feature("group"), row.feature("status")
    from_tool = (
        row.feature("source") in ("tool", "tool_output") or row.feature("kind") == "tool_output"
    )
    shown = target.claims("required_by_rule") or target.visibility == "model_visible"
    is_hard = bool(row.features.get("is_hard") or row.features.get("hard"))
    if from_tool and group in INSTRUCTION_GROUPS and shown:
        yield f"is tool output, but is shown among the {group}"
    elif rules.rule_for(group, status, is_hard) is rules.HARD_CONSTRAINT and (
        target.denies("required_by_rule") or target.denies("is_hard_invariant")
    ):
        yield f"is a hard constraint ({row.place}), but not required"
