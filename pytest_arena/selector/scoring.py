"""Scoring a context by reading its text, whichever selector wrote it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from pytest_arena.selector.baselines import transcript
from pytest_arena.selector.candidates import Candidate, replay
from pytest_arena.selector.fixtures import Fixture
from pytest_arena.selector.policy import render
from pytest_arena.selector.reading import is_marked_as_past, read
from pytest_arena.selector.wording import comparable, count_tokens

#: How much a phrase of required state counts in the recall. Any other counts 1.
REQUIRED_WEIGHT = 2
#: The share of its quality that a context loses by showing all the outdated state.
STALE_PENALTY = 0.5
#: The utility that a context as long as the whole transcript gives up.
TOKEN_PRICE = 0.2


class Expectation(NamedTuple):
    phrase: str
    #: The phrase in the form in which it is looked for.
    text: str
    #: The active candidates that hold the phrase, required ones and short ones first.
    holders: list[Candidate]

    @property
    def group(self) -> str:
        return self.holders[0].group if self.holders else "unmatched"

    @property
    def required(self) -> bool:
        return bool(self.holders) and self.holders[0].rule.required


@dataclass(frozen=True, slots=True)
class ContextScore:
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
    """Scores contexts by one fixture's expectations, which nothing that selects may know."""

    #: Puts a text into the form in which phrases are looked for.
    normalise: Callable[[str], str] = staticmethod(comparable)

    def __init__(self, fixture: Fixture) -> None:
        candidates = replay(fixture.events)
        self.transcript_tokens = count_tokens(transcript(fixture.events))
        self._active = [candidate for candidate in candidates if candidate.status == "active"]
        self._active.sort(key=lambda candidate: (not candidate.rule.required, len(candidate.text)))
        self._required = [candidate for candidate in self._active if candidate.rule.required]
        self.expected = list(map(self._expectation, dict.fromkeys(fixture.expected_inclusions)))
        self._weights = {e.phrase: REQUIRED_WEIGHT if e.required else 1 for e in self.expected}
        #: The phrases that speak of the past, and so count even where they are marked as past.
        self._of_the_past = {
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

    def _expectation(self, phrase: str) -> Expectation:
        text = self.normalise(phrase)
        return Expectation(phrase, text, self._holders(text))

    def _holders(self, text: str) -> list[Candidate]:
        return [candidate for candidate in self._active if text in self.normalise(candidate.text)]

    def _unwanted(self, phrases: list[str], candidates: list[Candidate]) -> dict[str, str]:
        """What a context must not show, by its normalised text.

        That is the phrases, and the whole text of each candidate that holds none of them, unless
        an active candidate says the same.
        """
        unwanted = {self.normalise(phrase): phrase for phrase in phrases}
        for candidate in candidates:
            text = self.normalise(candidate.text)
            if not self._holders(text) and not any(phrase in text for phrase in unwanted):
                unwanted[text] = candidate.text
        return unwanted

    def score(self, context: str) -> ContextScore:
        everything, current = read(context, self._quoted)
        missing = tuple(
            phrase
            for phrase, text, _ in self.expected
            if text not in (everything if phrase in self._of_the_past else current)
        )
        stale = tuple(phrase for text, phrase in self._stale.items() if text in current)
        leaked = self._leaked(context, everything)
        total = sum(self._weights.values())
        recall = 1 - sum(self._weights[phrase] for phrase in missing) / total if total else 1.0
        freshness = 1 - STALE_PENALTY * len(stale) / (len(self._stale) or 1)
        tokens = count_tokens(context)
        ratio = tokens / self.transcript_tokens
        return ContextScore(recall, freshness, tokens, ratio, missing, stale, leaked)

    def _leaked(self, context: str, everything: str) -> tuple[str, ...]:
        if not self._forbidden:
            return ()
        # Symbols between its words must not hide a forbidden phrase.
        words_alone = comparable(context, symbols=False)
        found = self._forbidden.items()
        return tuple(phrase for text, phrase in found if text in everything or text in words_alone)

    def kept_by_group(self, score: ContextScore) -> dict[str, list[int]]:
        """For each group, how many of its expected phrases were kept, and how many there are."""
        expected = Counter(e.group for e in self.expected)
        kept = Counter(e.group for e in self.expected if e.phrase not in score.missing)
        return {group: [kept[group], total] for group, total in expected.items()}

    def must_keep(self, budget: int) -> list[str]:
        """The phrases that a context must keep: all, or if they cannot fit, the required ones."""
        needed = self._required + [e.holders[0] for e in self.expected if e.holders]
        all_fit = count_tokens(render(dict.fromkeys(needed))) <= budget
        return [e.phrase for e in self.expected if all_fit or e.required]

    def notices(self, budget: int) -> list[str]:
        """What is probably a slip by the fixture's author."""
        notices = [f"no active event says {e.phrase!r}" for e in self.expected if not e.holders]
        if not self.expected:
            notices.append("nothing is expected, so nothing can be measured as helpful")
        whole = self.score(render(self._active))
        notices += [f"an active event says {phrase!r}" for phrase in whole.stale + whole.leaked]
        required = count_tokens(render(self._required))
        if required > budget:
            notices.append(f"the required state takes {required} tokens, of a budget of {budget}")
        return notices
