"""A dataset as it lies on disk. Rows stay as they were written, so that a row which breaks the
schema is still seen by every other check."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.records import Json
from pytest_arena.selector import vocabulary
from pytest_arena.selector.fixtures import Fixture, load_fixtures
from pytest_arena.selector.jsonfiles import parse_document, parse_lines, read_text
from pytest_arena.selector.vocabulary import (
    GROUPS,
    MANIFEST,
    PRODUCER,
    TARGET_SCHEMA_VERSION,
)

#: The features that the pipeline writes.
STRATA = ("group", "status", "is_hard")
NUMBERS = ("tokens", "recurrences", "recency", "budget_share", "request_overlap")
FEATURES = (*STRATA, *NUMBERS, "kind", "source", "trust")


class Files(NamedTuple):
    rows: Path
    group_value: Path
    telemetry: Path
    targets: Path | None = None
    pairs: Path | None = None

    @classmethod
    def within(cls, folder: Path) -> Self:
        return cls(
            folder / vocabulary.ROWS,
            folder / vocabulary.GROUP_VALUE,
            folder / vocabulary.TELEMETRY,
            folder / vocabulary.TARGETS,
            folder / vocabulary.PAIRS,
        )


class Finding(NamedTuple):
    file: Path
    line: int
    message: str


def as_number(value: Any) -> float | None:
    """None for NaN too, and for what is too large to calculate with."""
    return value if type(value) in (float, int) and -1e150 < value < 1e150 else None


def as_name(value: object) -> str:
    return value if type(value) is str else str(value) if type(value) is int else ""


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


class Line:
    """One object of a file. Whatever it holds, asking for a field never raises."""

    __slots__ = ("data", "features", "file", "line")

    def __init__(self, file: Path, line: int, data: Json) -> None:
        self.file, self.line, self.data = file, line, data
        self.features = as_object(data.get("features"))

    def name(self, key: str) -> str:
        value = self.data.get(key)
        return value if type(value) is str else as_name(value)

    def number(self, key: str) -> float | None:
        return as_number(self.data.get(key))

    def claims(self, key: str) -> bool:
        """Whether a trainer's `if row[key]` would take the field for true."""
        return bool(self.data.get(key))

    def denies(self, key: str) -> bool:
        return self.data.get(key) is False

    def feature(self, key: str) -> str:
        return as_name(self.features.get(key)).strip().lower()

    @property
    def place(self) -> str:
        return f"{self.file.name}:{self.line}"

    def finding(self, message: str) -> Finding:
        return Finding(self.file, self.line, message)


def group_by(lines: Iterable[Line], key: str | Callable[[Line], str]) -> dict[str, list[Line]]:
    """Lines that lack the key are left out."""
    groups = defaultdict(list)
    for line in lines:
        if name := line.name(key) if isinstance(key, str) else key(line):
            groups[name].append(line)
    return dict(groups)


class Dataset:
    def __init__(
        self,
        files: Files,
        *,
        target_schema_version: int = TARGET_SCHEMA_VERSION,
        min_families: int | None = None,
        suite: Path | None = None,
        splits: Path | None = None,
        usual: tuple[Path, Path] | None = None,
    ) -> None:
        """`usual` is where to look for the suite and the splits. By default, beside the rows."""
        self.files = files
        self.target_schema_version = target_schema_version
        self.min_families = min_families
        #: What could not be read as strict JSON.
        self.malformed: list[Finding] = []
        self.rows = self._read(files.rows)
        self.telemetry = self._read(files.telemetry)
        self.targets = self._read(files.targets)
        self.pairs = self._read(files.pairs)
        text = read_text(files.group_value)
        document = parse_document(text)
        if document.problem:
            self.malformed.append(Finding(files.group_value, document.line, document.problem))
        self.group_values = _group_entries(files.group_value, text, document.value)
        beside = files.rows.parent
        usual_suite, usual_splits = usual or (beside / "suite", beside / vocabulary.SPLITS_FILE)
        marks = (document.value, _peek(beside / vocabulary.METADATA))
        #: Whether this program wrote the files, and so can derive them again.
        self.is_native = (
            bool(suite)
            or any(as_object(mark).get("producer") == PRODUCER for mark in marks)
            or "source_digest" in as_object(_peek(beside / "suite" / MANIFEST))
        )
        self.suite_dir = suite or self._ours(usual_suite)
        self.metadata = self._document(self._ours(beside / vocabulary.METADATA))
        self.splits = self._document(splits or self._ours(usual_splits))
        self.manifest = self._document(
            self._ours(self.suite_dir / MANIFEST) if self.suite_dir else None
        )
        #: The features that predict too well, and whether each is a leak. Two checks ask.
        self.shortcuts: list[tuple[Finding, bool]] | None = None
        self.suite: list[Fixture] = []
        self.suite_problem = ""
        try:
            self.suite = load_fixtures(self.suite_dir) if self.suite_dir else []
        except ArenaError as error:
            self.suite_problem = str(error)

    def _ours(self, path: Path) -> Path | None:
        return path if self.is_native and path.exists() else None

    def _document(self, path: Path | None) -> Line | None:
        if path is None:
            return None
        document = parse_document(read_text(path))
        if document.problem:
            self.malformed.append(Finding(path, document.line, document.problem))
        return Line(path, 1, as_object(document.value))

    def _read(self, path: Path | None) -> list[Line]:
        if path is None:
            return []
        lines = []
        for parsed in parse_lines(path):
            if parsed.problem:
                self.malformed.append(Finding(path, parsed.line, parsed.problem))
            if parsed.value is not None:
                lines.append(Line(path, parsed.line, parsed.value))
        return lines

    @cached_property
    def by_row_id(self) -> dict[str, list[Line]]:
        return group_by(self.rows, "row_id")

    @cached_property
    def targets_by_row_id(self) -> dict[str, list[Line]]:
        return group_by(self.targets, "row_id")

    @cached_property
    def fixtures(self) -> dict[str, list[Line]]:
        return group_by(self.rows, "fixture_id")

    @cached_property
    def families(self) -> dict[str, list[Line]]:
        return group_by(self.rows, "fixture_family_id")

    @cached_property
    def runs(self) -> dict[str, list[Line]]:
        return group_by(self.telemetry, "fixture_id")

    @cached_property
    def compact_runs(self) -> list[Line]:
        """The lines of the telemetry that have a fixture's receipt and ground truth."""
        return [
            run for run in self.telemetry if "receipt" in run.data or "ground_truth" in run.data
        ]

    @cached_property
    def texts(self) -> dict[Line, str]:
        """What each row's candidate says, where a receipt gives it."""
        said = ((row, as_name(entry.get("text"))) for _, row, entry in self.receipts())
        return {row: text for row, text in said if row and text}

    @cached_property
    def _candidates(self) -> dict[tuple[str, str], Line]:
        return {(row.name("fixture_id"), row.name("candidate_id")): row for row in self.rows}

    def candidate(self, fixture_id: str, name: object) -> Line | None:
        """The row that telemetry means by a candidate's id, or by a row's."""
        found = self._candidates.get((fixture_id, as_name(name)))
        return found or next(iter(self.by_row_id.get(as_name(name), [])), None)

    def targets_of(self, row: Line) -> list[Line]:
        return self.targets_by_row_id.get(row.name("row_id"), [])

    def receipts(self) -> Iterator[tuple[Line, Line | None, Json]]:
        """Each entry of a receipt, with its telemetry line and the row that it speaks of."""
        for run in self.compact_runs:
            entries = as_list(as_object(run.data.get("receipt")).get("candidates"))
            for entry in map(as_object, entries):
                yield run, self.candidate(run.name("fixture_id"), entry.get("candidate_id")), entry

    def about_rows(self, message: str) -> Finding:
        """A finding about the training rows as a whole."""
        return Finding(self.files.rows, self.rows[0].line if self.rows else 1, message)


def _peek(path: Path) -> object:
    return parse_document(read_text(path)).value if path.is_file() else None


def _group_entries(path: Path, text: str, document: object) -> list[Line]:
    """The format leaves this file's layout open: a group is a key, or a `group` field, anywhere."""
    first_lines: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        for name in re.findall(r'"(\w+)"', line):
            first_lines.setdefault(name, number)
    entries: list[Json] = []
    pending = [document]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += reversed(node)
        elif isinstance(node, dict) and isinstance(node.get("group"), str):
            entries.append(node)
        elif isinstance(node, dict):
            among_groups = any(key in GROUPS for key in node)
            for key, value in node.items():
                if key in GROUPS or (among_groups and "label" in as_object(value)):
                    fields = {"label": value} if isinstance(value, str) else as_object(value)
                    entries.append(fields | {"group": key})
                else:
                    pending.append(value)
    return [Line(path, first_lines.get(entry["group"], 1), entry) for entry in entries]
