"""Simulated histories of an agent under `baseline: latest`, for the tests and the benchmark."""

import numpy as np
from scipy.special import ndtr, ndtri

from pytest_arena.analysis.gates import COLLAPSE
from pytest_arena.stats.comparison import compare, is_sure_gain

STEP = 0.03
#: How many standard errors a change must be, to be found four times in five.
DETECTABLE = 2.8016


class History:
    """`steadiness` is the share of a sample's difficulty that is the same in every run."""

    def __init__(self, generator, size, score, steadiness):
        self._generator, self._steadiness = generator, steadiness
        self._ids, self._ease = list(map(str, range(size))), generator.normal(size=size)
        self._reference = self._run(score)

    def passes(self, score):
        found = compare(self._reference, scores := self._run(score), {})
        if is_sure_gain(found):
            self._reference = scores
        return found["verdict"] != "worse" and -found["delta"] <= COLLAPSE + 1e-9

    def detectable_change(self, score):
        """What a comparison of two runs of this agent reports, on average."""
        chance = self._chances(score)
        differing = 2 * np.sum(chance * (1 - chance))
        return DETECTABLE * np.sqrt(differing + 2) / (len(chance) + 2)

    def _chances(self, score):
        bar = ndtri(np.clip(score, 1e-9, 1 - 1e-9))
        return ndtr((bar + self._steadiness**0.5 * self._ease) / (1 - self._steadiness) ** 0.5)

    def _run(self, score):
        right = self._generator.random(len(self._ids)) < self._chances(score)
        return dict(zip(self._ids, right.astype(float).tolist(), strict=True))


def caught_in_time(generator, size, *, best=0.8, rise=0.0, stay=0, steadiness=0.5, histories=1000):
    """How often the gate fails before it has passed an agent that is twice the detectable change
    below its best.

    The agent first rises to its best, 3 points a run, and stays there for some runs.
    """
    caught = 0
    for _ in range(histories):
        history = History(generator, size, best - rise, steadiness)
        for score in [*np.arange(best, best - rise, -STEP)[::-1], *[best] * stay]:
            history.passes(score)
        limit = max(best - 2 * history.detectable_change(best), 0) - STEP
        caught += not all(map(history.passes, np.arange(best - STEP, limit, -STEP)))
    return caught / histories


def false_failures(generator, size, *, score=0.8, steadiness=0.5, histories=1000, runs=20):
    failed = 0
    for _ in range(histories):
        history = History(generator, size, score, steadiness)
        failed += sum(not history.passes(score) for _ in range(runs))
    return failed / histories / runs
