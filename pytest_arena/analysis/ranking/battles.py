"""A leaderboard from votes between pairs of models."""

from math import log

import numpy as np

from pytest_arena.core.records import Json
from pytest_arena.stats.bradley_terry import Votes, fit

_MEAN_RATING = 1000
POINTS = 400 / log(10)  # a lead of 400 means odds of 10 to 1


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


def _rating(strength: float) -> float:
    return _MEAN_RATING + POINTS * strength
