"""What a dataset's card says of how its files are read."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any, TextIO

from msgspec import Struct, field

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.text import one_line
from pytest_arena.data.formats.classes import Classes, classes_in
from pytest_arena.data.formats.headers import drop_unused, filled
from pytest_arena.data.formats.options import Request
from pytest_arena.data.formats.table import Table

#: For each of `datasets`' builders whose files we read ourselves, the keys that we obey.
_OBEYED = {
    "csv": {
        *("sep", "delimiter", "header", "names", "column_names", "usecols", "encoding"),
        *("skiprows", "nrows", "comment", "skipinitialspace", "lineterminator", "on_bad_lines"),
        *("quotechar", "quoting", "doublequote", "escapechar", "na_values", "engine"),
    },
    "json": {"field", "encoding"},
    "parquet": {"columns", "filters"},
}
#: These choose the files, or say nothing that our readers would not do anyway.
_HARMLESS = {
    *("name", "version", "description", "data_dir", "data_files", "features"),
    *("chunksize", "block_size", "batch_size", "keep_default_na", "na_filter"),
}


class Card(Struct, frozen=True):
    classes: Classes = field(default_factory=dict)
    #: Whether the card lists the features. A cell is then a class's name sooner than its number.
    names_first: bool = False
    #: The builder's keys that are not at their defaults.
    settings: Mapping[str, Any] = field(default_factory=dict)

    def has_layout(self, delimiter: str) -> bool:
        """Whether it sets anything but the encoding, or the `delimiter` that we would expect."""
        return any(
            key != "encoding" and (key, value) != ("sep", delimiter)
            for key, value in self.settings.items()
        )


def card_of(builder: Any) -> Card | None:
    """None if only `datasets` itself can read the files as the card asks."""
    config, usual = builder.config, type(builder.config)()
    settings = {
        key: getattr(config, key)
        for key in (each.name for each in fields(config))
        if key not in _HARMLESS and getattr(config, key) != getattr(usual, key)
    }
    if builder.name not in _OBEYED or settings.keys() - _OBEYED[builder.name]:
        return None
    features = builder.info.features
    classes = classes_in(features.to_dict()) if features else {}
    return Card(classes, config.features is not None, settings)


def read_as_pandas(file: TextIO, request: Request, card: Card) -> Table:
    """Delimited text whose layout the card gives, in the keywords of `pandas.read_csv`."""
    import pandas as pd

    # `datasets` has copied `delimiter` to `sep`, and `column_names` to `names`.
    left_out = ("delimiter", "column_names", "encoding")
    keywords = {key: value for key, value in card.settings.items() if key not in left_out}
    if request.header:
        keywords.setdefault("header", None)
    try:
        frames = pd.read_csv(file, dtype=str, keep_default_na=False, chunksize=1000, **keywords)
        return _table_of(frames, request)
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise ArenaError(
            f"{request.name} does not fit the dataset's card: {one_line(str(error), 200)}. "
            "Correct one of them, or name the file itself."
        ) from None


def _table_of(frames: Iterator[Any], request: Request) -> Table:
    table, name = Table([]), request.name
    header: list[str] = []
    for frame in frames:
        if not header:
            request.check_width(len(frame.columns), name)
            found = ["" if str(key).startswith("Unnamed: ") else str(key) for key in frame.columns]
            header = list(request.header or found)
            table.columns = request.wanted.columns_of(header, name)
        for cells in frame.fillna("").to_numpy().tolist():
            if filled(cells) and (table.rows or not request.is_header(cells)):
                row = dict(zip(table.columns, cells, strict=True))
                table.add(row, f"{name}, row", len(table.rows) + 1)
    drop_unused(table, header)
    return table
