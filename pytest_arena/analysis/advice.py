"""Noticing that `exact_match` is the wrong tool for a table."""

from collections.abc import Iterator, Sequence

from pytest_arena.core.records import Json, Record
from pytest_arena.scorers.context import accepted
from pytest_arena.scorers.final_number import final_number

_INSTEAD = "Replace `domain: exact_match` with `scorers: {{right: {}}}`"


def advice(header: Json, records: Sequence[Record]) -> Iterator[str]:
    if header["domain"] != "exact_match" or header.get("marked"):
        return
    wrong = [record for record in records if record.outcome == "wrong"]
    lists = sum(accepted(record.label) != [record.label.strip()] for record in wrong)
    if 2 * lists > len(wrong):
        yield (
            "the labels are lists, which exact_match compares whole; the scorer exact accepts "
            f"any of their items. {_INSTEAD.format('exact')}"
        )
    elif 2 * (equal := sum(map(_is_equal_as_a_number, wrong))) > len(wrong):
        yield (
            f"{equal:,} of {len(wrong):,} wrong answers end in the label's number, which the "
            f"scorer number accepts. {_INSTEAD.format('number')}"
        )


def _is_equal_as_a_number(record: Record) -> bool:
    wanted = final_number(record.label)
    read = wanted and final_number(record.prediction)
    return bool(wanted and read and wanted.value == read.value)
