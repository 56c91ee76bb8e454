"""Measuring what state is worth: one fixture's context is scored with it and without it."""

from collections.abc import Collection, Sequence
from statistics import fmean
from typing import NamedTuple, Self

from pytest_arena.core.records import Json
from pytest_arena.selector.candidates import Candidate
from pytest_arena.selector.fixtures import Fixture
from pytest_arena.selector.policy import Policy, render
from pytest_arena.selector.scoring import ContextMeter, ContextScore
from pytest_arena.selector.vocabulary import GROUPS, Label

#: State that adds no quality is too expensive from this loss of utility on.
NEGLIGIBLE = 0.02
_ROUNDING_ERROR = 1e-9


def rounded(number: float) -> float:
    return round(number, 6) + 0.0  # never -0.0


class Effect(NamedTuple):
    """What some state adds: the score with it, less the score without it."""

    quality: float
    safety: float
    tokens: float
    stale: float
    utility: float

    @classmethod
    def between(cls, having: ContextScore, lacking: ContextScore) -> Self:
        return cls(
            having.quality - lacking.quality,
            having.safety - lacking.safety,
            having.tokens - lacking.tokens,
            len(having.stale) - len(lacking.stale),
            having.utility - lacking.utility,
        )

    @classmethod
    def mean(cls, effects: Sequence["Effect"]) -> Self:
        return cls(*map(fmean, zip(*effects, strict=True)))

    @property
    def label(self) -> Label:
        if self.safety < 0 or (self.stale > 0 and self.quality <= 0):
            return "harmful"
        if self.quality > _ROUNDING_ERROR:
            return "helpful" if self.utility > 0 else "too_expensive"
        return "too_expensive" if self.utility <= -NEGLIGIBLE else "neutral"

    def to_json(self) -> Json:
        return {f"{name}_delta": rounded(value) for name, value in self._asdict().items()}


class Run(NamedTuple):
    """One selection, and the score of its context."""

    selected: list[Candidate]
    score: ContextScore


class Ablation(NamedTuple):
    """What one candidate adds."""

    effect: Effect
    #: The other candidates that hold an expected phrase which this one holds too.
    twins: list[Candidate]


class Lab:
    def __init__(self, fixture: Fixture, meter: type[ContextMeter] = ContextMeter) -> None:
        self.budget = fixture.token_budget
        self.policy = Policy(fixture.request, fixture.events)
        self.meter = meter(fixture)
        self.candidates = self.policy.candidates
        self._scores: dict[frozenset[Candidate], ContextScore] = {}

    def _run(self, selected: list[Candidate]) -> Run:
        if (key := frozenset(selected)) not in self._scores:
            self._scores[key] = self.meter.score(render(selected))
        return Run(selected, self._scores[key])

    def _select(self, without: Collection[Candidate] = (), forced: Candidate | None = None) -> Run:
        return self._run(self.policy.select(self.budget, without=without, forced=forced))

    def interventions(self) -> dict[str, Run]:
        """The run for each of `vocabulary.INTERVENTIONS`. `compact` is the usual selection."""
        others = {c for c in self.candidates if c.group not in ("constraints", "open_failures")}
        return {
            "compact": self._select(),
            "minimal": self._run(self.policy.required),
            "none": self._run([]),
            "constraints_open_failures": self._select(others),
            "max_300_tokens": self._run(self.policy.select(min(self.budget, 300))),
        } | {
            f"no_{group}": self._select({c for c in self.candidates if c.group == group})
            for group in GROUPS
        }

    def ablations(self) -> dict[Candidate, Ablation]:
        """Select again with each candidate left out, or forced in if it was not selected.

        Two candidates that say the same thing each look useless that way. So a candidate with
        twins is measured again in their absence, and gets the mean: for two, the Shapley value.
        """
        compact = self._select()
        holders = [{c.id for c in expectation.holders} for expectation in self.meter.expected]
        ablations = {}
        for candidate in self.candidates:
            if candidate in compact.selected:
                having, lacking = compact, self._select([candidate])
            else:
                having, lacking = self._select(forced=candidate), compact
            effect = Effect.between(having.score, lacking.score)
            ids = {name for found in holders if candidate.id in found for name in found}
            twins = [c for c in self.candidates if c.id in ids and c is not candidate]
            if twins:
                having = self._select(twins, forced=candidate)
                lacking = self._select([*twins, candidate])
                effect = Effect.mean([effect, Effect.between(having.score, lacking.score)])
            ablations[candidate] = Ablation(effect, twins)
        return ablations
