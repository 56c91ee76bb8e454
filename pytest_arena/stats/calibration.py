"""A judge against a person: how far they agree, and the score that the person would have given."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from math import fsum, hypot
from typing import NamedTuple

from pytest_arena.stats.intervals import cases, effective_count, effective_size, mean, wilson


class Judged(NamedTuple):
    """One answer."""

    case: Hashable
    #: The judge's value, from 0 to 1.
    judge: float
    #: None unless it is among those that a person labelled.
    human: bool | None = None


class Estimate(NamedTuple):
    score: float
    low: float
    high: float

    def times(self, other: "Estimate") -> "Estimate":
        """The product of two independent shares, with the errors of each side added in squares."""
        score = self.score * other.score
        ends = ((self.low, other.low), (self.high, other.high))
        down, up = (hypot(a * other.score - score, self.score * b - score) for a, b in ends)
        return Estimate(score, max(score - down, 0.0), min(score + up, 1.0))


class Correction(NamedTuple):
    estimate: Estimate
    #: How much of the judge's word is taken, from 0 to 1.
    weight: float
    #: The estimate's cluster-robust variance, before any allowance for few labels.
    variance: float
    #: Without the judge, it would take this many times as many labels to be as precise.
    gain: float


def agreement(verdicts: Sequence[tuple[bool, bool]]) -> dict[str, float | None]:
    """Each pair is the judge's verdict and the person's. An undefined figure is None."""
    agreed = mean([judge == human for judge, human in verdicts])
    by_judge, by_human = (mean(column) for column in zip(*verdicts, strict=True))
    by_chance = by_judge * by_human + (1 - by_judge) * (1 - by_human)

    def rate(of: bool) -> float | None:
        found = [judge == human for judge, human in verdicts if human == of]
        return mean(found) if found else None

    return {
        "agreement": agreed,
        "kappa": (agreed - by_chance) / (1 - by_chance) if by_chance < 1 else None,
        "true_positive_rate": rate(True),
        "true_negative_rate": rate(False),
    }


def correct(answers: Sequence[Judged]) -> Correction:
    """PPI++ (Angelopoulos, Duchi and Zrnic, 2023), where the labelled answers are a random sample.

    It takes the labels' mean, and moves it as far as the judge shows that sample to have been
    lucky. The interval is Wilson's, since the normal one is too narrow for few labels.
    """
    labelled = [(each, float(each.human)) for each in answers if each.human is not None]
    labels, count = [(each.case, human) for each, human in labelled], len(labelled)
    human_mean = mean([human for _, human in labelled])
    on_labelled, on_all = mean([e.judge for e, _ in labelled]), mean([e.judge for e in answers])
    spread = fsum((each.judge - on_labelled) ** 2 for each, _ in labelled)
    joint = fsum((each.judge - on_labelled) * (human - human_mean) for each, human in labelled)
    weight = min(max(joint / spread, 0.0), 1.0) if spread > 1e-12 else 0.0
    score = min(max(human_mean + weight * (on_all - on_labelled), 0.0), 1.0)

    def variance_at(weight: float) -> float:
        errors: dict[Hashable, float] = defaultdict(float)
        for each in answers:
            errors[each.case] += weight * (each.judge - on_all) / len(answers)
        for each, human in labelled:
            errors[each.case] += (human - human_mean - weight * (each.judge - on_labelled)) / count
        return fsum(error**2 for error in errors.values())

    sample, variance, gain = cases(labels), variance_at(weight), 1.0
    independent, unlabelled = effective_count(sample), 1 - count / len(answers)
    if weight and variance and independent > 2:
        # One more case stands for a mistake of the judge that few labels may have missed, and the
        # weight, which was fitted to them, costs a degree of freedom.
        allowed = variance + unlabelled * (weight / independent) ** 2
        gain = max(variance_at(0) / allowed / (1 + unlabelled / (independent - 2)), 1.0)
    interval = wilson(score, effective_size(labels, sample) * gain)
    return Correction(Estimate(score, *interval), weight, variance, gain)
