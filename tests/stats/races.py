"""Races on tables of scores, for the tests and the benchmark."""

import numpy as np
import pandas as pd

from pytest_arena.stats.race import Race


def run_race(scores, weights=None):
    """`scores` has a row for each case. The entries are named by their columns' numbers."""
    race = Race([str(n) for n in range(scores.shape[1])])
    for n, row in enumerate(scores.tolist()):
        race.add(
            {name: row[int(name)] for name in race.alive}, 1 if weights is None else weights[n]
        )
    return race


def share_of_calls(race):
    """The survivors answer every case."""
    used = [drop.cases for drop in race.dropped.values()] + [race.cases] * len(race.alive)
    return np.mean(used) / race.cases


def simulated_race(generator, means, kind, cases=1000):
    means = np.array(means)
    if kind == "pass and fail":
        return run_race((generator.random((cases, len(means))) < means) * 1.0)
    rates = generator.beta(2 * means, 2 * (1 - means), (cases, len(means)))
    if kind == "graded":
        return run_race(rates)
    sizes = generator.choice([1, 2, 4, 8], (cases, 1))
    return run_race(generator.binomial(sizes, rates) / sizes, sizes[:, 0] / 8)


def misranks(ranks, means):
    """Whether some range leaves out a place that its entry truly has, or shares with its equals."""
    means = np.array(means)
    return any(
        best > 1 + (means > mean).sum() or worst < (means >= mean).sum()
        for mean, (best, worst) in zip(means, ranks.values(), strict=True)
    )


def mmlu_pro(reference_data):
    """Whether each of 28 models was right on each question."""
    table = pd.read_csv(reference_data / "mmlu_pro/letters.csv.gz", dtype=str)
    return table.iloc[:, 4:].eq(table["answer"], axis=0) * 1.0
