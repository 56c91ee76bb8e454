"""What a reader is asked for: which columns of which source, and with which settings."""

from msgspec import Struct

from pytest_arena.core.errors import BadValue
from pytest_arena.core.text import count, first_few
from pytest_arena.data.formats.headers import Cells, ExpectedColumns, folded
from pytest_arena.data.formats.table import Table


class ReadOptions(Struct, frozen=True, kw_only=True):
    split: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    #: The names for a file that has no header: the suite's key `columns`.
    header: Cells | None = None
    #: The keys that lead to the rows of nested JSON, with dots between.
    rows: str | None = None
    #: The columns that hold JSON values, in which 2 and "2" differ. See `typed_column`.
    typed: Cells = ()

    def __post_init__(self) -> None:
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            raise BadValue(
                f"There is no encoding {self.encoding!r}. "
                "Give one of Python's names, such as utf-8, cp1251 or shift_jis.",
                "encoding",
            ) from None
        names = set(map(folded, self.header or ())) - {""}
        if self.header is not None and (
            isinstance(self.header, str) or not 0 < len(names) == len(self.header)
        ):
            raise BadValue(
                "`columns` must list a different name for each column, as in [question, answer].",
                "columns",
            )

    def unused(self, name: str, kind: str, *used: str) -> list[str]:
        """A notice for each key that is set, but is not `used` for this `kind` of source."""
        given = {
            "sheet": self.sheet,
            "encoding": self.encoding,
            "columns": self.header,
            "rows": self.rows,
        }
        return [
            f"`{key}` has no effect on {name}, which is {kind}."
            for key, value in given.items()
            if value is not None and key not in used
        ]


class Request(ReadOptions, frozen=True):
    #: What messages call the source.
    name: str
    wanted: ExpectedColumns

    def check_width(self, cells: int, place: str) -> None:
        if self.header and cells != len(self.header):
            raise BadValue(
                f"{place} has {count(cells, 'cell')}, but `columns` names {len(self.header)}: "
                f"{first_few(self.header, 20)}. Give one name for each cell.",
                "columns",
            )

    def is_header(self, cells: Cells) -> bool:
        """Whether a row only repeats the names in `header`."""
        return list(map(folded, cells)) == list(map(folded, self.header or ()))

    def with_notices(self, table: Table, kind: str, *used: str) -> Table:
        """The table, which now tells of each setting that had no effect on it."""
        table.notices += self.unused(self.name, kind, *used)
        return table
