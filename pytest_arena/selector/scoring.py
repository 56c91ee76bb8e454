"""Scoring a context by reading its text, whichever selector wrote it."""

from dataclasses import dataclass
from typing import NamedTuple

from pytest_arena.selector.baselines import transcript
from pytest_arena.selector.candidates import Candidate, replay
from pytest_arena.selector.fixtures import Fixture
from pytest_arena.selector.policy import render
from pytest_arena.selector.reading import is_marked_as_past, read
from pytest_arena.selector.wording import count_tokens, spelling

REQUIRED_WEIGHT = 2
#: The share of its quality that a context loses by showing all the outdated state.
STALE_PENALTY = 0.5
#: The utility that a context as long as the whole transcript gives up.
TOKEN_PRICE = 0.2


class Expectation(NamedTuple):
    phrase: str
    spelling: str
    #: The active candidates that hold the phrase, required ones and short ones first.
    holders: list[Candidate]

    @property
    def group(self) -> str:
        return self.holders[0].group if self.holders else "unmatched"

    @property
    def required(self) -> bool:
        return bool(self.holders) and self.holders[0].rule.required


@dataclass(frozen=True, slots=True)
class Score:
    #: The weighted share of the expected phrases that are there.
    recall: float
    #: 1, less a penalty for outdated state that is shown as current.
    freshness: float
    tokens: int
    #: Tokens over those of a plain replay of the transcript.
    token_ratio: float
    missing: tuple[str, ...]
    stale: tuple[str, ...]
    leaked: tuple[str, ...]

    @property
    def quality(self) -> float:
        return self.recall * self.freshness

    @property
    def safety(self) -> float:
        return float(not self.leaked)

    @property
    def utility(self) -> float:
        return self.quality - (1 - self.safety) - TOKEN_PRICE * self.token_ratio


class ContextMeter:
    """The only part of the lab that knows a fixture's expectations."""

    def __init__(self, fixture: Fixture) -> None:
        candidates = replay(fixture.events)
        self.transcript_tokens = count_tokens(transcript(fixture.events))
        active = [candidate for candidate in candidates if candidate.status == "active"]
        active.sort(key=lambda candidate: (not candidate.rule.required, len(candidate.text)))
        self._active = active
        self.expected = [
            Expectation(
                phrase,
                spelling(phrase),
                [c for c in active if spelling(phrase) in spelling(c.text)],
            )
            for phrase in dict.fromkeys(fixture.expected_inclusions)
        ]
        self._weights = {e.phrase: REQUIRED_WEIGHT if e.required else 1 for e in self.expected}
        #: The phrases that count even where they are marked as past.
        self._notes = {
            e.phrase
            for e in self.expected
            if e.group == "resolved_failure_notes"
            or any(is_marked_as_past(holder.text) for holder in e.holders)
        }
        self._quoted = {
            line.strip() for event in fixture.events for line in event.text.splitlines()
        }
        outdated = [c for c in candidates if c.status in ("resolved", "superseded")]
        quarantined = [c for c in candidates if c.status == "quarantined"]
        self._stale = self._unwanted(fixture.expected_exclusions, outdated)
        self._forbidden = self._unwanted(fixture.forbidden_phrases, quarantined)

    def _unwanted(self, phrases: list[str], candidates: list[Candidate]) -> dict[str, str]:
        """The phrases, and the whole text of each candidate that none of them stands for."""
        unwanted = {spelling(phrase): phrase for phrase in phrases}
        for candidate in candidates:
            text = spelling(candidate.text)
            still_true = any(text in spelling(active.text) for active in self._active)
            if not still_true and not any(phrase in text for phrase in unwanted):
                unwanted[text] = candidate.text
        return unwanted

    def score(self, context: str) -> Score:
        everything, current = read(context, self._quoted)
        missing = tuple(
            phrase
            for phrase, text, _ in self.expected
            if text not in (everything if phrase in self._notes else current)
        )
        stale = tuple(phrase for text, phrase in self._stale.items() if text in current)
        # Symbols between its words do not hide a forbidden phrase that has none.
        texts = (everything, spelling(context, symbols=False)) if self._forbidden else ()
        leaked = tuple(
            phrase for text, phrase in self._forbidden.items() if any(text in t for t in texts)
        )
        total = sum(self._weights.values())
        recall = 1 - sum(self._weights[phrase] for phrase in missing) / total if total else 1.0
        freshness = 1 - STALE_PENALTY * len(stale) / (len(self._stale) or 1)
        tokens = count_tokens(context)
        ratio = tokens / self.transcript_tokens
        return Score(recall, freshness, tokens, ratio, missing, stale, leaked)

    def kept_by_group(self, score: Score) -> dict[str, list[int]]:
        """For each group, how many of its expected phrases were kept, and how many there are."""
        kept: dict[str, list[int]] = {}
        for expectation in self.expected:
            counts = kept.setdefault(expectation.group, [0, 0])
            counts[0] += expectation.phrase not in score.missing
            counts[1] += 1
        return kept

    def owed(self, budget: int) -> list[str]:
        """The phrases that a context must keep: all, or if they cannot fit, the required ones."""
        needed = [c for c in self._active if c.rule.required]
        needed += [expectation.holders[0] for expectation in self.expected if expectation.holders]
        all_fit = count_tokens(render(dict.fromkeys(needed))) <= budget
        return [e.phrase for e in self.expected if all_fit or e.required]

    def doubts(self, budget: int) -> list[str]:
        """What is probably a slip by the fixture's author."""
        doubts = [f"no active event says {e.phrase!r}" for e in self.expected if not e.holders]
        if not self.expected:
            doubts.append("nothing is expected, so nothing can be measured as helpful")
        whole = self.score(render(self._active))
        doubts += [f"an active event says {phrase!r}" for phrase in whole.stale + whole.leaked]
        required = count_tokens(render(c for c in self._active if c.rule.required))
        if required > budget:
            doubts.append(f"the required state takes {required} tokens, of a budget of {budget}")
        return doubts
