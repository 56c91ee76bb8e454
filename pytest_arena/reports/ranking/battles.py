"""A leaderboard from votes between pairs of models."""

from math import log

import numpy as np

from pytest_arena.records import Json
from pytest_arena.reports.summary import Line, aligned
from pytest_arena.stats.bradley_terry import Votes, fit
from pytest_arena.text import count, first_few, one_line

_MEAN_RATING = 1000
_POINTS = 400 / log(10)  # a lead of 400 means odds of 10 to 1
_TWICE_AS_LONG = (2 - 1) / (2 + 1)
_FEW_CLUSTERS = 10


def rank_votes(votes: Votes) -> Json:
    found = fit(votes)
    counts = np.bincount(np.concatenate([votes.a, votes.b]))
    columns = (found.strengths.tolist(), found.reach.tolist(), counts.tolist())
    rows = [
        {
            "name": name,
            "strength": strength,
            "rating": _rating(strength),
            "confidence_interval": [_rating(strength - reach), _rating(strength + reach)],
            "rank": list(found.ranks[name]),
            "votes": number,
        }
        for name, strength, reach, number in zip(votes.names, *columns, strict=True)
    ]
    return {
        "leaderboard": sorted(rows, key=lambda row: (-round(row["strength"], 9), row["name"])),
        "votes": len(votes.won),
        "ties": int((votes.won == 0.5).sum()),
        "clusters": None if votes.clusters is None else len(np.unique(votes.clusters)),
        "length_effect": found.length_effect,
    }


def battle_lines(found: Json) -> list[Line]:
    rows = found["leaderboard"]
    table = [("model", "rank", "rating", "95% interval", "votes"), *map(_cells, rows)]
    about = f"{found['votes']:,} on {count(len(rows), 'model')}, with {count(found['ties'], 'tie')}"
    if found["clusters"]:
        about += f", in {count(found['clusters'], 'cluster')}"
    lines = [Line("votes", about), Line("", ""), *aligned(table), Line("", ""), _best(rows)]
    if (effect := found["length_effect"]) is not None:
        worth = f"{effect * _TWICE_AS_LONG * _POINTS:+.0f} points"
        text = f"An answer twice as long is worth {worth}. The ratings are for equal lengths."
        lines.append(Line("length", text))
    if 0 < (found["clusters"] or 0) < _FEW_CLUSTERS:
        text = "So few clusters give rough intervals. More clusters help more than more votes."
        lines.append(Line("caution", text, "warning"))
    return lines


def _rating(strength: float) -> float:
    return _MEAN_RATING + _POINTS * strength


def _cells(row: Json) -> tuple[str, ...]:
    (best, worst), (low, high) = row["rank"], row["confidence_interval"]
    return (
        one_line(row["name"], 60),
        str(best) if best == worst else f"{best}-{worst}",
        f"{row['rating']:.0f}",
        f"{low:.0f} to {high:.0f}",
        f"{row['votes']:,}",
    )


def _best(rows: list[Json]) -> Line:
    leaders = [row["name"] for row in rows if row["rank"][0] == 1]
    if len(leaders) == 1:
        return Line("best", f"{first_few(leaders)}. No other model can be first.", "good")
    return Line(
        "best", f"The votes leave it open. Any of these may be first: {first_few(leaders)}."
    )
