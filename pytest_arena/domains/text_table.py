"""Small tables as lines of plain text, for what a benchmark tells the user."""

import io
from collections.abc import Container, Iterable, Sequence

_NEVER_WRAP = 10_000


def text_table(rows: Iterable[Sequence[str]], right_aligned: Container[int] = ()) -> list[str]:
    """One line for each row. `right_aligned` holds the indexes of the columns of figures."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*map(Text, row))  # a bare string would be read as markup
    for index, column in enumerate(table.columns):
        column.justify = "right" if index in right_aligned else "left"
    output = io.StringIO()
    Console(file=output, width=_NEVER_WRAP, color_system=None, force_jupyter=False).print(table)
    return [line.rstrip() for line in output.getvalue().splitlines()]
