"""Adding to a table the wanted columns that are paths into its cells."""

from pytest_arena.data.formats.cells import value_in
from pytest_arena.data.formats.headers import folded
from pytest_arena.data.formats.options import Request
from pytest_arena.data.formats.table import Table, too_deep
from pytest_arena.data.formats.values import cell_text


def add_derived(table: Table, request: Request) -> Table:
    """Name the table, and add its paths. A required one that matches in no row is missing."""
    table.name, wanted, plain = request.name, request.wanted, list(table.columns)
    spellings = {folded(name): name for name in plain}
    for name, path in wanted.paths.items():
        read = {
            root: root if root in plain else spellings[folded(root)]
            for root in path.roots
            if folded(root) in spellings
        }
        if name in plain or not read:
            continue
        cells = []
        for index, row in enumerate(table.rows):
            place = table.place(index)
            result = path.search({root: _value(row[key]) for root, key in read.items()}, place)
            try:
                cells.append(cell_text(result))
            except RecursionError:
                raise too_deep(place) from None
        if not set(cells) <= {"", "[]"}:
            for row, cell in zip(table.rows, cells, strict=True):
                row[name] = cell
            table.columns.append(name)
            table.derived[name] = set(read.values())
    missing = [name for name in wanted.required if name not in table.columns]
    if missing and table.rows:
        raise wanted.error_for(missing, plain, table.name)
    table.columns += missing
    return table


def _value(cell: str) -> object:
    value = value_in(cell, as_spelt=True)
    return (cell or None) if value is None else value
