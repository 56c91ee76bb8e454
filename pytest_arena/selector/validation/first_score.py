"""The score of the first release, in which operators and symbols did not count.

Datasets that were measured with it are still sound, and only it can prove them so. Never change it.
"""

import re

from pytest_arena.selector.baselines import transcript
from pytest_arena.selector.candidates import Candidate, replay
from pytest_arena.selector.fixtures import Fixture
from pytest_arena.selector.scoring import ContextMeter, Expectation, Score
from pytest_arena.selector.wording import count_tokens, plain

_PAST = re.compile(r"(?i)[\s*+\[(-]*(resolved|fixed|superseded|replaced|outdated)\**[:\])]")


class FirstMeter(ContextMeter):
    """Reads only the contexts that the structured policy renders."""

    def __init__(self, fixture: Fixture) -> None:
        candidates = replay(fixture.events)
        self.transcript_tokens = count_tokens(transcript(fixture.events))
        self._active = [c for c in candidates if c.status == "active"]
        self._active.sort(key=lambda c: (not c.rule.required, len(c.text)))
        self.expected = [
            Expectation(
                said, plain(said), [c for c in self._active if plain(said) in plain(c.text)]
            )
            for said in dict.fromkeys(fixture.expected_inclusions)
        ]
        outdated = [c for c in candidates if c.status in ("resolved", "superseded")]
        quarantined = [c for c in candidates if c.status == "quarantined"]
        self._stale = self._plain(fixture.expected_exclusions, outdated)
        self._forbidden = self._plain(fixture.forbidden_phrases, quarantined)

    def _plain(self, phrases: list[str], candidates: list[Candidate]) -> dict[str, str]:
        unwanted = {plain(phrase): phrase for phrase in phrases}
        for text in (plain(candidate.text) for candidate in candidates):
            still_true = any(text in plain(active.text) for active in self._active)
            if not still_true and not any(phrase in text for phrase in unwanted):
                unwanted[text] = text
        return unwanted

    def score(self, context: str) -> Score:
        everything, current, in_past = " ", " ", False
        for line in context.splitlines():
            in_past = in_past or line == "## Resolved"
            if text := plain(line).lstrip():
                everything += text
                current += "| " if in_past or _PAST.match(line) else text
        missing = [
            e
            for e in self.expected
            if plain(e.phrase)
            not in (everything if e.group == "resolved_failure_notes" else current)
        ]
        lost, total = (sum(1 + e.required for e in some) for some in (missing, self.expected))
        stale = tuple(text for text in self._stale if text in current)
        tokens = count_tokens(context)
        return Score(
            recall=1 - lost / total if total else 1.0,
            freshness=1 - 0.5 * len(stale) / (len(self._stale) or 1),
            tokens=tokens,
            token_ratio=tokens / self.transcript_tokens,
            missing=tuple(e.phrase for e in missing),
            stale=stale,
            leaked=tuple(text for text in self._forbidden if text in everything),
        )
