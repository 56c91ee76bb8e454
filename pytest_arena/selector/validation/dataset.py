"""A dataset as it lies on disk, with the look-ups that the checks share."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.core.records import Json
from pytest_arena.core.text import first_few
from pytest_arena.selector import vocabulary
from pytest_arena.selector.fixtures import Fixture, load_fixtures
from pytest_arena.selector.jsonfiles import parse_document, parse_lines, read_text
from pytest_arena.selector.validation.lines import Finding, Line, as_name, as_object, group_by
from pytest_arena.selector.vocabulary import GROUPS, MANIFEST, SPLITS_FILE, SUITE_FOLDER

#: The features from which a candidate's rule follows; those that are numbers; and all of ours.
RULE_FEATURES = ("group", "status", "is_hard")
NUMBER_FEATURES = ("tokens", "recurrences", "recency", "budget_share", "request_overlap")
FEATURES = (*RULE_FEATURES, *NUMBER_FEATURES, "kind", "source", "trust")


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


def require_built(folder: Path, *also: str, otherwise: str = "") -> list[Path]:
    """The dataset's five files and the `also` ones, or an error that ends with `otherwise`."""
    paths = [*(folder / name for name in also), *filter(None, Files.within(folder))]
    if missing := [path.name for path in paths if not path.exists()]:
        state = f"lacks {first_few(missing)}" if folder.is_dir() else "is not a folder"
        raise ArenaError(
            f"{display_path(folder)} {state}. "
            f"Name a folder that `arena selector build` wrote{otherwise}."
        )
    return paths


class Shortcut(NamedTuple):
    """A feature that predicts an answer too well."""

    finding: Finding
    is_leak: bool


class Dataset:
    def __init__(
        self,
        files: Files,
        *,
        target_schema_version: int = vocabulary.TARGET_SCHEMA_VERSION,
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
        group_value = self._parse(files.group_value, text)
        self.group_values = _group_entries(files.group_value, text, group_value)

        beside = files.rows.parent
        marked = (as_object(group_value), _peek(beside / vocabulary.METADATA))
        #: Whether pytest-arena wrote the files, and so can derive them again.
        self.is_native = (
            bool(suite)
            or any(document.get("producer") == vocabulary.PRODUCER for document in marked)
            or "source_digest" in _peek(beside / SUITE_FOLDER / MANIFEST)
        )
        usual_suite, usual_splits = usual or (beside / SUITE_FOLDER, beside / SPLITS_FILE)
        self.suite_dir = suite or self._ours(usual_suite)
        self.metadata = self._document(self._ours(beside / vocabulary.METADATA))
        self.splits = self._document(splits or self._ours(usual_splits))
        self.manifest = self._document(self.suite_dir and self._ours(self.suite_dir / MANIFEST))
        #: Kept once they are found, since two checks ask for them.
        self.shortcuts: list[Shortcut] | None = None
        self.suite: list[Fixture] = []
        self.suite_problem = ""
        try:
            self.suite = load_fixtures(self.suite_dir) if self.suite_dir else []
        except ArenaError as error:
            self.suite_problem = str(error)

    def _ours(self, path: Path) -> Path | None:
        """Another program's file of this name could mean anything, so it is not read."""
        return path if self.is_native and path.exists() else None

    def _document(self, path: Path | None) -> Line | None:
        return Line(path, 1, as_object(self._parse(path, read_text(path)))) if path else None

    def _parse(self, path: Path, text: str) -> object:
        document = parse_document(text)
        if document.problem:
            self.malformed.append(Finding(path, document.line, document.problem))
        return document.value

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
    def by_split(self) -> dict[str, list[Line]]:
        return group_by(self.rows, "split")

    @cached_property
    def by_group(self) -> dict[str, list[Line]]:
        return group_by(self.rows, lambda row: row.feature("group"))

    @cached_property
    def has_ablations(self) -> bool:
        """Whether single candidates were measured, and not only groups."""
        return any(run.name("intervention") == "candidate" for run in self.telemetry)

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
        return self._candidates.get((fixture_id, as_name(name))) or self.row(as_name(name))

    def row(self, row_id: str) -> Line | None:
        rows = self.by_row_id.get(row_id)
        return rows[0] if rows else None

    def tally(self, key: str, values: Iterable[str]) -> dict[str, int]:
        """How many rows have each of these values."""
        counts = Counter(row.name(key) for row in self.rows)
        return {value: counts[value] for value in values}

    def targets_of(self, row: Line) -> list[Line]:
        return self.targets_by_row_id.get(row.name("row_id"), [])

    def receipts(self) -> Iterator[tuple[Line, Line | None, Json]]:
        """Each entry of a receipt, with its telemetry line and the row that it speaks of."""
        for run in self.compact_runs:
            for entry in run.receipt_entries():
                yield run, self.candidate(run.name("fixture_id"), entry.get("candidate_id")), entry

    def about_rows(self, message: str) -> Finding:
        """A finding about the training rows as a whole."""
        return Finding(self.files.rows, self.rows[0].line if self.rows else 1, message)


def _peek(path: Path) -> Json:
    return as_object(parse_document(read_text(path)).value) if path.is_file() else {}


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
