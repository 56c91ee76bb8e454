"""Simulated votes between models of known strengths, for the tests and the benchmark."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from pytest_arena.stats.bradley_terry import Votes


@dataclass
class Poll:
    """`agreement` is how much of a vote's chance comes from its cluster, which suits some models.

    It leaves each vote's own odds as they are, so the true strengths are still those given.
    """

    models: int
    votes: int
    spread: float = 1.0
    ties: float = 0.0
    clusters: int = 0
    agreement: float = 0.0
    uneven: bool = False
    length_effect: float | None = None

    @property
    def strengths(self):
        return np.linspace(self.spread / 2, -self.spread / 2, self.models)

    def draw(self, generator):
        a = generator.integers(self.models, size=self.votes)
        b = (a + generator.integers(1, self.models, self.votes)) % self.models
        odds, longer = self.strengths[a] - self.strengths[b], None
        if self.length_effect is not None:
            lengths = generator.lognormal(np.array([a, b]) / self.models, 0.5)
            longer = (lengths[0] - lengths[1]) / lengths.sum(axis=0)
            odds += self.length_effect * longer
        luck, clusters = generator.normal(size=self.votes), None
        if self.clusters:
            sizes = np.resize([1, 2, 4, 16] if self.uneven else [1], self.clusters)
            clusters = generator.choice(self.clusters, self.votes, p=sizes / sizes.sum())
            suits = generator.normal(size=(self.clusters, self.models))
            shared = suits[clusters, a] - suits[clusters, b]
            luck = np.sqrt(1 - self.agreement) * luck + np.sqrt(self.agreement / 2) * shared
        chance = expit(odds)
        margin, tie = chance - ndtr(luck), self.ties * np.minimum(chance, 1 - chance)
        won = np.where(np.abs(margin) < tie, 0.5, margin > 0)
        return Votes([str(n) for n in range(self.models)], a, b, won, clusters, longer)

    def coverage(self, found):
        """The share of the intervals that hold the true strength."""
        return np.mean(np.abs(found.strengths - self.strengths) <= found.reach)
