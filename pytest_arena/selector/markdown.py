"""Writing a report as JSON and as Markdown."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from pytest_arena.core.files import write_json, write_text
from pytest_arena.core.records import Json
from pytest_arena.core.text import one_line

FORMATS = ("json", "markdown")


def write_reports(stem: Path, report: Json, markdown: str, formats: Collection[str]) -> None:
    """A form that was not asked for is still renewed if it is there, so that the two agree."""
    if "json" in formats or stem.with_suffix(".json").exists():
        write_json(stem.with_suffix(".json"), report)
    if "markdown" in formats or stem.with_suffix(".md").exists():
        write_text(stem.with_suffix(".md"), markdown)


def escape(value: object) -> str:
    """Text from a dataset must not become a link, a tag or another table cell."""
    return re.sub(r"[\\`*\[\]<>|]|(?<!\w)_", r"\\\g<0>", one_line(str(value), 400))


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [header, ["---"] * len(header), *(map(escape, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
