"""Reading a table of votes between pairs of models."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from math import inf
from pathlib import Path
from typing import TypeVar

import numpy as np

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.text import composed, count, first_few, fold, one_line
from pytest_arena.data.formats.headers import folded
from pytest_arena.data.messages import answer_text
from pytest_arena.data.sheets import refuse_error_values
from pytest_arena.data.tables import Table, read_table
from pytest_arena.stats.bradley_terry import Codes, Floats, Votes

MAX_MODELS = 1_000
_MODELS = ("model_a", "model_b")
_LENGTHS, _MESSAGES = ("length_a", "length_b"), ("messages_a", "messages_b")
_WON = {"model_a": 1.0, "model_b": 0.0, "tie": 0.5, "tie (bothbad)": 0.5, "both_bad": 0.5}
_MAYBE_THOUSANDS = re.compile(r"\s*[1-9]\d{0,2}\.\d{3}\s*")  # 1.250 is 1250 in much of Europe

Row = Mapping[str, str]
T = TypeVar("T", bound=Hashable)


def read_votes(
    path: Path, cluster: str | None, length_control: bool, encoding: str | None
) -> tuple[Votes, list[str]]:
    """The votes, and what the user should know about how they were read."""
    clustered_by = [] if cluster is None else [cluster]
    table = read_table(
        path,
        columns=[*_MODELS, "winner", *clustered_by],
        optional=[*_LENGTHS, *_MESSAGES] if length_control else [],
        encoding=encoding,
    )
    refuse_error_values(table, [*_MODELS, *clustered_by])
    kept, notices = _usable(table)

    def each(read: Callable[[Row], T]) -> Iterable[T]:
        for index in kept:
            try:
                yield read(table.rows[index])
            except ArenaError as error:
                raise ArenaError(f"{table.place(index)}: {error}") from None

    names, models = _coded(name for pair in each(_models) for name in pair)
    if len(names) > MAX_MODELS:
        raise ArenaError(
            f"{table.name} names {len(names):,} models, and the limit is {MAX_MODELS:,}. "
            "Check that model_a and model_b hold names, or keep the votes of fewer models."
        )
    won: Floats = np.fromiter(each(_won), float)
    clusters = longer = None
    if cluster is not None:
        cells = list(each(lambda row: _name(row[cluster])))
        _, clusters = _coded(cell or index for index, cell in enumerate(cells))
        notices += _lookalikes(dict.fromkeys(cells), "clusters")
        if blank := cells.count(""):
            notices.append(
                f"{cluster} is empty in {count(blank, 'vote')}. Each is its own cluster."
            )
    if length_control:
        longer = np.fromiter(each(_length_reader(table)), float)
    votes = Votes(names, models[::2], models[1::2], won, clusters, longer)
    return votes, [*table.notices, *notices, *_lookalikes(names, "models")]


def _usable(table: Table) -> tuple[Codes, list[str]]:
    """The places of the rows that hold a vote, and a notice on each kind of the others."""
    reasons = [_reason_to_skip(row) for row in table.rows]
    notices = [
        f"Left out {count(number, 'row')} {reason}."
        for reason, number in Counter(filter(None, reasons)).items()
    ]
    if all(reasons):
        fix = "Each row needs two different models and a winner."
        raise ArenaError(" ".join([f"{table.name} has no votes.", *notices, fix]))
    return np.flatnonzero([not reason for reason in reasons]), notices


def _reason_to_skip(row: Row) -> str:
    if not row["winner"].strip():
        return "with no winner"
    name = _name(row["model_a"])
    return "in which a model met itself" if name and name == _name(row["model_b"]) else ""


@lru_cache(maxsize=2**14)
def _name(cell: str) -> str:
    return composed(cell.strip())


def _models(row: Row) -> tuple[str, str]:
    a, b = _name(row["model_a"]), _name(row["model_b"])
    if not (a and b):
        raise ArenaError(f"model_{'b' if a else 'a'} is empty. Name the model, or remove the row.")
    return a, b


def _won(row: Row) -> float:
    if (won := _WON.get(fold(row["winner"]))) is not None:
        return won
    if (name := _name(row["winner"])) in (models := _models(row)):
        return float(name == models[0])
    raise ArenaError(
        f"the winner is {one_line(name, 60)!r}. Write {', '.join(_WON)}, "
        "or the name of one of the row's two models."
    )


def _length_reader(table: Table) -> Callable[[Row], float]:
    if set(_LENGTHS) <= set(table.columns):
        return lambda row: _longer(*[_length(row[column], column) for column in _LENGTHS])
    if set(_MESSAGES) <= set(table.columns):
        return lambda row: _longer(*(len(answer_text(row[column])) for column in _MESSAGES))
    raise ArenaError(
        "--length-control needs the columns length_a and length_b, or messages_a and messages_b. "
        f"{table.name} has {first_few(table.columns, 20)}. Add them, or leave out the option."
    )


@lru_cache(maxsize=2**14)
def _length(cell: str, column: str) -> float:
    with suppress(ValueError):
        if 0 <= (length := float(cell)) < inf and not _MAYBE_THOUSANDS.fullmatch(cell):
            return length
    raise ArenaError(
        f"{column} is {one_line(cell, 60)!r}. Write the length in digits alone, like 1250."
    )


def _longer(a: float, b: float) -> float:
    return (a - b) / (a + b) if a + b else 0.0


def _coded(values: Iterable[T]) -> tuple[list[T], Codes]:
    """The distinct values, and each value's place among them."""
    places: dict[T, int] = {}
    codes = np.fromiter((places.setdefault(value, len(places)) for value in values), np.intp)
    return list(places), codes


def _lookalikes(names: Collection[str], kind: str) -> list[str]:
    spellings = Counter(map(folded, names))
    if alike := sorted((n for n in names if spellings[folded(n)] > 1), key=folded):
        return [f"These look alike, but count as different {kind}: {first_few(alike)}."]
    return []
