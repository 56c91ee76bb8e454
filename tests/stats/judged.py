"""Simulated judges whose faults are known, for the tests and the benchmark."""

from dataclasses import dataclass
from statistics import NormalDist, mean

import numpy as np

from pytest_arena.stats.calibration import Judged, correct
from pytest_arena.stats.intervals import mean_interval


@dataclass
class Judge:
    """People pass a share `truth` of the answers. The judge passes `hits` of those, and `slips`
    of the rest."""

    truth: float
    hits: float
    slips: float
    size: int = 600
    #: Answers in a cluster tend to be good together, and the judge tends to err on them together.
    cluster_size: int = 1
    is_graded: bool = False

    def table(self, generator):
        case = np.arange(self.size) // self.cluster_size
        shared, own = generator.normal(size=(2, 2, self.size))
        quality, luck = shared[:, case] * 0.8 + own * 0.6
        human = quality < NormalDist().inv_cdf(self.truth)
        bar = np.where(human, *map(NormalDist().inv_cdf, (self.hits, self.slips)))
        judge = 1 / (1 + np.exp(luck - bar)) if self.is_graded else (luck < bar) * 1.0
        return list(zip(case.tolist(), judge.tolist(), human.tolist(), strict=True))


def labelled(table, count, generator):
    drawn = set(generator.choice(len(table), count, replace=False).tolist())
    return [
        Judged(c, judge, human if n in drawn else None) for n, (c, judge, human) in enumerate(table)
    ]


def coverage_and_width(table, truth, labels, generator, runs):
    """The width is a share of that which the labels alone give."""
    hits, widths, alone = [], [], []
    for _ in range(runs):
        answers = labelled(table(generator), labels, generator)
        _, low, high = correct(answers).estimate
        hits.append(low <= truth <= high)
        widths.append(high - low)
        low, high = mean_interval([(a.case, a.human) for a in answers if a.human is not None])
        alone.append(high - low)
    return mean(hits), mean(widths) / mean(alone)


def resampled(rows, judge):
    """Draws tables like `rows`, in which the key `judge` holds the verdicts."""
    pairs = [(float(row[judge]), bool(row["human"])) for row in rows]
    return lambda generator: [
        (n, *pairs[k]) for n, k in enumerate(generator.integers(len(rows), size=len(rows)).tolist())
    ]
