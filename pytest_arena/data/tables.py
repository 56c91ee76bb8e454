"""One reader for all tables. docs/datasets.md says what is guessed and what is refused."""

import difflib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path
from pytest_arena.data.formats.derived import add_derived
from pytest_arena.data.formats.headers import ExpectedColumns, MissingColumns
from pytest_arena.data.formats.loader import is_loader, read_loader
from pytest_arena.data.formats.local import read_file
from pytest_arena.data.formats.objects import read_object
from pytest_arena.data.formats.options import Request
from pytest_arena.data.formats.table import Table, typed_column

__all__ = ["MissingColumns", "Table", "is_hub_id", "is_loader", "read_table", "table_from"]

_HUB_PREFIX = "hf:"
_HUB_ID = r"(?P<owner>[A-Za-z0-9][\w-]*)/(?P<name>\w[\w.-]*)(@[\w.-]+)?(:[\w.-]+)?"
_USUAL_FOLDERS = ("data", "dataset", "datasets", "evals", "evalsuites", "outputs", "tests")


def read_table(
    source: Path | str,
    *,
    columns: Sequence[str] = (),
    optional: Sequence[str] = (),
    split: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    header: Sequence[str] | None = None,
    rows: str | None = None,
    typed: Sequence[str] = (),
) -> Table:
    """Read a file, a folder, a hub dataset or a loader. Every cell is text, as it was written.

    `columns` must be there and `optional` may be. Both match in any case and spacing, and the
    table spells them as the caller does. Where no column has such a name, it may be a JMESPath.
    `header` names the columns of a file that has none, and `rows` says where nested JSON holds
    its rows. `split` matters where the source has splits. Any other option that cannot take
    effect is named in the table's `notices`.
    """
    name, wanted = display_path(source), ExpectedColumns(columns, optional)
    layout: dict[str, Any] = {"sheet": sheet, "header": header, "rows": rows, "typed": typed}
    request = Request(name, wanted, split=split, encoding=encoding, **layout)
    table = add_derived(_read(source, request), request)
    if table.typed:
        _add_typed(table, add_derived(table.typed, request), typed)
    return table


def table_from(
    data: object,
    *,
    columns: Sequence[str] = (),
    optional: Sequence[str] = (),
    split: str | None = None,
    name: str = "the dataset",
) -> Table:
    """Like `read_table`, for a DataFrame, a `datasets.Dataset` or an iterable of dicts.

    `split` chooses from a `DatasetDict`, and `name` is what messages call the data.
    """
    request = Request(name, ExpectedColumns(columns, optional), split=split)
    return add_derived(read_object(data, request), request)


def _add_typed(table: Table, typed: Table, columns: Sequence[str]) -> None:
    pairs = list(zip(table.rows, typed.rows, strict=True))
    for column in dict.fromkeys(columns):
        if any(row.get(column) != other.get(column) for row, other in pairs):
            name = typed_column(column)
            table.columns.append(name)
            table.derived[name] = {column}
            for row, other in pairs:
                row[name] = other.get(column, "")


def _read(source: Path | str, request: Request) -> Table:
    if isinstance(source, str) and is_hub_id(source):
        from pytest_arena.data.formats.hub import read_hub

        hub_id = source.removeprefix(_HUB_PREFIX).removeprefix("//datasets/")
        return read_hub(replace(request, name=hub_id))
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises on an unknown user)
    request = replace(request, name=display_path(path))
    with suppress(OSError):  # such as a name that is too long
        if path.is_file():
            return read_file(path, request)
        if source != "" and path.is_dir():
            from pytest_arena.data.formats.hub import read_folder

            return read_folder(path, request)
    if is_loader(str(path)):
        return read_loader(str(path), request)
    raise _not_found(path, str(source))


def is_hub_id(source: str, base: Path = Path()) -> bool:
    """Whether this names a hub dataset, and could not be a mistyped path within `base`."""
    if source.startswith(_HUB_PREFIX):
        return True
    parts = re.fullmatch(_HUB_ID, source, re.ASCII)
    if not parts or re.search(r"\.[A-Za-z]\w*$", parts["name"]):
        return False
    folders = [name for name in _names_in(base) if os.path.isdir(base / name)]  # noqa: PTH112
    return not (
        difflib.get_close_matches(parts["owner"].lower(), [*map(str.lower, folders)], cutoff=0.75)
        or parts["owner"].lower() in _USUAL_FOLDERS
        or any(os.path.exists(base / folder / parts["name"]) for folder in folders)  # noqa: PTH110
    )


def _names_in(folder: Path) -> list[str]:
    with suppress(OSError, ValueError):
        return [path.name for path in folder.iterdir()]
    return []


def _not_found(path: Path, source: str) -> ArenaError:
    if re.match(r"https?://", source):
        return ArenaError(
            f"{source} is an address. Download the file and name it, "
            "or name a hub dataset as hf:owner/name."
        )
    nearest = difflib.get_close_matches(path.name, _names_in(path.parent), n=1)
    fix = (
        f"Did you mean {display_path(path.parent / nearest[0])}?" if nearest else "Check the path."
    )
    if re.fullmatch(_HUB_ID, source) and not path.suffix:
        fix += f" For a hub dataset of that name, write {_HUB_PREFIX}{source}."
    return ArenaError(
        f"There is no file or folder {display_path(path) if source else repr('')}. {fix}"
    )
