"""Finding the header among a table's first rows, and the wanted columns in it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.text import did_you_mean, first_few, one_line
from pytest_arena.data.formats.paths import column_path
from pytest_arena.data.formats.table import MAX_COLUMNS, Table, over_limit

#: The header is looked for in this many rows.
HEAD_ROWS = 100

_LONGEST_NAME = 1000  # characters; a longer cell is data, and not worth folding
_INVISIBLE = dict.fromkeys((0xFEFF, 0x200B, 0x200E, 0x200F))
#: A number, five words or more, or a sentence.
_LIKE_DATA = re.compile(r"[-+$]?[\d.,]+%?|(?:\S+\s+){4}.*|.*[?!.]", re.DOTALL)

Cells = Sequence[str]


def folded(name: str) -> str:
    """A name without the differences that people do not mean: case, spaces, accents' encoding."""
    return " ".join(unicodedata.normalize("NFKC", name).translate(_INVISIBLE).casefold().split())


class MissingColumns(ArenaError):
    """A table lacks the columns in `names`, by which a suite can point at the key at fault."""

    names: Cells = ()


class ExpectedColumns:
    """The columns that the caller asks for.

    A name may be a JMESPath, such as `answers[0].text`. That counts as present if a column that it
    starts from is, here `answers`.
    """

    def __init__(self, required: Cells, optional: Cells) -> None:
        self.required = list(dict.fromkeys(required))
        self.names = list(dict.fromkeys([*required, *optional]))
        self.paths = {name: path for name in self.names if (path := column_path(name))}
        self._roots = {name: set(map(folded, path.roots)) for name, path in self.paths.items()}
        self._keys = set(map(folded, self.names)).union(*self._roots.values())

    def matches(self, cells: Iterable[str]) -> int:
        """How many of these cells name a wanted column."""
        return len(self._keys & {folded(cell) for cell in cells if len(cell) < _LONGEST_NAME})

    def missing(self, cells: Iterable[str]) -> list[str]:
        found = set(map(folded, cells))
        return [
            name
            for name in self.required
            if folded(name) not in found and found.isdisjoint(self._roots.get(name, ()))
        ]

    def columns_of(self, header: Cells, place: str, first_rows: Sequence[Cells] = ()) -> list[str]:
        """The names for a header's columns, which must include the required ones."""
        columns = self.spell(header, place)
        self.require(columns, place, first_rows)
        return columns

    def require(self, columns: Cells, place: str, first_rows: Sequence[Cells] = ()) -> None:
        """`first_rows`, from the header on, let the error say that the header looks like data."""
        absent = self.missing(columns)
        unmatched = [name for name in self.required if name not in columns]
        if missing := [name for name in unmatched if name in absent or name not in self.paths]:
            raise self.error_for(missing, columns, place, _starts_with_data(first_rows))

    def error_for(
        self, missing: Cells, columns: Cells, place: str, is_data: bool = False
    ) -> MissingColumns:
        name, others = missing[0], [name for name in columns if name not in self.names]
        if is_data:
            fix = " That row looks like data: if there is no header, give one as `columns: [...]`."
        elif name in self.paths:
            unread = [other for other in others if folded(other) not in self._keys]
            near = did_you_mean(name, unread)
            fix = f" As a JMESPath, it matches nothing in any row.{near} Correct it."
        elif "[" in name:
            fix = " Nor is it a valid JMESPath. Correct it, or add the column."
        else:
            fix = f"{did_you_mean(name, others)} Correct the name, or add the column."
        error = MissingColumns(
            f"{place}: there is no column {' or '.join(map(repr, missing))}. "
            f"The columns are {first_few(columns, 20)}.{fix}"
        )
        error.names = missing
        return error

    def spell(self, header: Cells, place: str) -> list[str]:
        """A distinct name for each column: the caller's, for those that are wanted."""
        if len(header) > MAX_COLUMNS:
            raise over_limit(place, "columns", MAX_COLUMNS)
        keys = [folded(cell) for cell in header]
        chosen: dict[int, str] = {}
        for name in self.names:
            key = folded(name)
            alike = [n for n, other in enumerate(keys) if other == key and n not in chosen]
            if len(alike) > 1:
                alike = [n for n in alike if header[n].strip() == name.strip()] or alike
            if len(alike) > 1:
                raise ArenaError(
                    f"{place}: columns {alike[0] + 1} and {alike[1] + 1} are both called "
                    f"{one_line(name)!r}. Rename or remove one."
                )
            if alike and (header[alike[0]] == name or header[alike[0]] not in self.names):
                chosen[alike[0]] = name
        taken = set(chosen.values())
        for n, cell in enumerate(header):
            if n not in chosen:
                name = cell.strip() or f"column {n + 1}"
                while name in taken:
                    name += f" ({n + 1})"
                chosen[n] = name
                taken.add(name)
        return [chosen[n] for n in range(len(header))]


def _starts_with_data(rows: Sequence[Cells]) -> bool:
    """Whether the first row holds a number or a sentence, or a value that comes again below it."""
    if not rows:
        return False
    return any(
        _LIKE_DATA.fullmatch(cell.strip())
        or any(cell in row[n : n + 1] for row in rows[1:] if row != rows[0])
        for n, cell in enumerate(rows[0])
        if cell.strip()
    )


def filled(cells: Cells) -> int:
    """How many cells are not blank."""
    return sum(1 for cell in cells if cell.strip())


def find_header(rows: Sequence[Cells], wanted: ExpectedColumns) -> int:
    """Which of these rows, none of them blank, is the header."""
    width = sorted(map(filled, rows))[len(rows) * 3 // 4]  # the upper quartile, as rows have gaps
    guess = next((n for n, row in enumerate(rows) if not _is_title(row, width)), 0)
    # Two wanted names in a row prove it the header. One could be a value that equals a name, so
    # that only decides between the first row and the guess.
    evidence = [wanted.matches(row) for row in rows]
    best = max(evidence)
    if best > 1:
        return evidence.index(best)
    return 0 if evidence[0] > evidence[guess] else guess


def _is_title(row: Cells, width: int) -> bool:
    """Whether a row is a title, a comment or a row of group names, in a table this wide."""
    size = filled(row)
    if row[0].startswith("#") and size < width:
        return True
    if len(row) == 2 and not row[0]:  # pandas leaves its index unnamed
        return False
    return 2 * size <= width and (size == 1 or len(row) >= width)


def drop_unused(table: Table, header: Cells) -> None:
    """Remove the columns that have neither a name nor a value."""
    for name, cell in zip(list(table.columns), header, strict=True):
        if not cell.strip() and not any(row[name].strip() for row in table.rows):
            table.columns.remove(name)
            for row in table.rows:
                del row[name]
