"""A leaderboard from votes, for the terminal."""

from pytest_arena.analysis.ranking.battles import POINTS
from pytest_arena.core.records import Json
from pytest_arena.core.text import count, first_few, one_line
from pytest_arena.render.summary import Line, aligned

_TWICE_AS_LONG = (2 - 1) / (2 + 1)
_FEW_CLUSTERS = 10


def battle_lines(found: Json) -> list[Line]:
    rows = found["leaderboard"]
    table = [("model", "rank", "rating", "95% interval", "votes"), *map(_cells, rows)]
    about = f"{found['votes']:,} on {count(len(rows), 'model')}, with {count(found['ties'], 'tie')}"
    if found["clusters"]:
        about += f", in {count(found['clusters'], 'cluster')}"
    lines = [Line("votes", about), Line("", ""), *aligned(table), Line("", ""), _best(rows)]
    if (effect := found["length_effect"]) is not None:
        worth = f"{effect * _TWICE_AS_LONG * POINTS:+.0f} points"
        text = f"An answer twice as long is worth {worth}. The ratings are for equal lengths."
        lines.append(Line("length", text))
    if 0 < (found["clusters"] or 0) < _FEW_CLUSTERS:
        text = "So few clusters give rough intervals. More clusters help more than more votes."
        lines.append(Line("caution", text, "warning"))
    return lines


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
