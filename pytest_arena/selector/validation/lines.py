"""The lines of a dataset's files, which may hold anything.

They stay as they were written, so that one which breaks the schema is still seen by every other
check. The `as_` functions give a value of the wrong type as an empty one.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from pytest_arena.core.records import Json

#: The fields that tell a line from the others of its file. A *run* is a line of the telemetry.
ROW_KEY = ("row_id",)
RUN_KEY = ("fixture_id", "intervention", "candidate_id")
PAIR_KEY = ("preferred_row_id", "other_row_id")


class Finding(NamedTuple):
    """One place at which a check fails."""

    file: Path
    line: int
    message: str


def as_number(value: Any) -> float | None:
    """None for NaN too, and for what is too large to calculate with."""
    return value if type(value) in (float, int) and -1e150 < value < 1e150 else None


def as_name(value: object) -> str:
    """Some programs write their ids as integers."""
    return str(value) if type(value) in (str, int) else ""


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
        return value if type(value) is str else as_name(value)  # the usual case, without a call

    def number(self, key: str) -> float | None:
        return as_number(self.data.get(key))

    def part(self, key: str) -> Json:
        return as_object(self.data.get(key))

    def items(self, key: str) -> list[Any]:
        return as_list(self.data.get(key))

    def identity(self, keys: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self.name, keys))

    def claims(self, key: str) -> bool:
        """Whether a trainer's `if row[key]` would take the field for true."""
        return bool(self.data.get(key))

    def denies(self, key: str) -> bool:
        return self.data.get(key) is False

    def feature(self, key: str) -> str:
        return as_name(self.features.get(key)).strip().lower()

    def phrases(self, key: str) -> list[str]:
        """Of a run: one list of its fixture's ground truth."""
        return list(map(as_name, as_list(self.part("ground_truth").get(key))))

    def receipt_entries(self) -> list[Json]:
        """Of a run: what became of each candidate."""
        return list(map(as_object, as_list(self.part("receipt").get("candidates"))))

    @property
    def visibility(self) -> str:
        return self.name("visibility_target").strip().lower()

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
