"""What every reader returns, and the limits that all of them keep."""

from dataclasses import dataclass, field
from functools import lru_cache

from pytest_arena.core.errors import ArenaError

MAX_CELL = 16_000_000  # characters
MAX_ROW = 64_000_000  # characters
MAX_TEXT = 2_000_000_000  # characters
MAX_ROWS = 1_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 20_000_000
MAX_SKIPPED = 3_000_000  # blank lines; Excel may write one for each of a sheet's million rows
MAX_DEPTH = 100  # of the lists and objects within a cell

_LONG_TABLE, _SHORT_CELL = 10_000, 100  # rows, characters
#: Keeps one copy of equal texts. Names and labels repeat, and would fill most of a long table.
_interned = lru_cache(maxsize=2**14)(str)


def over_limit(place: str, what: str, limit: int) -> ArenaError:
    return ArenaError(
        f"{place}: the limit of {limit:,} {what} is passed. "
        "If the file is what you meant, cut it down to what the evaluation needs."
    )


def too_deep(place: str) -> ArenaError:
    return over_limit(place, "levels of nesting", MAX_DEPTH)


def typed_column(name: str) -> str:
    """The name of a YAML column's copy in which unquoted numbers, booleans and nulls are such.

    The column itself keeps them as strings, since stored runs know a sample by that text.
    """
    return f"{name} (typed)"


@dataclass
class Skipped:
    """Counts the text that a reader passes over. A small gzipped file can hold gigabytes of it."""

    #: What comes before a line's number in messages, such as `tickets.csv, line`.
    unit: str
    lines: int = 0
    characters: int = 0

    def add(self, number: int, *, lines: int, characters: int) -> None:
        self.lines += lines
        self.characters += characters
        if self.lines > MAX_SKIPPED:
            raise over_limit(f"{self.unit} {number}", "blank lines", MAX_SKIPPED)
        if self.characters > MAX_TEXT:
            raise over_limit(f"{self.unit} {number}", "characters in a table", MAX_TEXT)


@dataclass
class Table:
    """Rows of text. Every row has every column."""

    columns: list[str]
    rows: list[dict[str, str]] = field(default_factory=list, repr=False)
    #: The source, as messages call it.
    name: str = ""
    #: Notices about how it was read, a sentence or two each.
    notices: list[str] = field(default_factory=list)
    #: For each column that was worked out, as by a JMESPath, the columns that it reads.
    derived: dict[str, set[str]] = field(default_factory=dict)
    #: Of a YAML file, if `typed` columns are wanted: the same table with its values typed.
    typed: "Table | None" = field(default=None, repr=False)
    _places: list[tuple[str, int]] = field(default_factory=list, repr=False)
    _characters: int = field(default=0, repr=False)

    def place(self, index: int) -> str:
        """Where a row begins, such as `tickets.csv, line 12`."""
        unit, number = self._places[index]
        return f"{unit} {number}"

    def add(self, row: dict[str, str], unit: str, number: int) -> None:
        """Append a row that is found at, say, `tickets.csv, line` and `12`."""
        if len(self.rows) >= _LONG_TABLE:
            for key, cell in row.items():
                if len(cell) < _SHORT_CELL:
                    row[key] = _interned(cell)
        self.rows.append(row)
        self._places.append((unit, number))
        characters = sum(map(len, row.values()))
        self._characters += characters
        if characters > MAX_CELL and max(map(len, row.values())) > MAX_CELL:
            raise over_limit(self.place(-1), "characters in a cell", MAX_CELL)
        if self._characters > MAX_TEXT:
            raise over_limit(self.place(-1), "characters in a table", MAX_TEXT)
        if len(self.rows) > MAX_ROWS:
            raise over_limit(self.place(-1), "rows", MAX_ROWS)
        if len(self.columns) > MAX_COLUMNS:
            raise over_limit(self.place(-1), "columns", MAX_COLUMNS)
        if len(self.rows) * len(self.columns) > MAX_CELLS:
            raise over_limit(self.place(-1), "cells", MAX_CELLS)

    def extend(self, other: "Table") -> None:
        """Append another table's rows. Where only one of the two has a column, cells are empty."""
        self.notices += other.notices
        if added := [name for name in other.columns if name not in self.columns and other.rows]:
            self.columns += added
            for row in self.rows:
                row.update(dict.fromkeys(added, ""))
        blank = dict.fromkeys(self.columns, "")
        for row, place in zip(other.rows, other._places, strict=True):
            self.add(blank | row, *place)
