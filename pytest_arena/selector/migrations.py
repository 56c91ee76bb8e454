"""Reading what earlier releases stored. No other module of the selector knows an old shape."""

import re
from collections.abc import Callable, Sequence

from pytest_arena.core.records import Json
from pytest_arena.selector.scoring import ContextMeter, ContextScore
from pytest_arena.selector.wording import count_tokens, plain

_PAST = re.compile(r"(?i)[\s*+\[(-]*(resolved|fixed|superseded|replaced|outdated)\**[:\])]")


def possible_meters(scoring: Json) -> list[type[ContextMeter]]:
    """What may have measured a dataset whose metadata has this `scoring`. Today's comes first."""
    return [ContextMeter] if scoring.get("symbols_count") else [ContextMeter, _FirstMeter]


def common_baselines(details: Sequence[Json]) -> list[str]:
    """The baselines that all these trials have. A resumed run may have begun with fewer."""
    first = details[0]["baselines"] if details else {}
    return [name for name in first if all(name in each["baselines"] for each in details)]


class _FirstMeter(ContextMeter):
    """The score of 0.1.0, in which operators and symbols did not count. Never change it.

    Datasets that were measured with it are still sound, and only it can prove them so. It need
    only read the contexts that the structured policy renders.
    """

    normalise: Callable[[str], str] = staticmethod(plain)

    def score(self, context: str) -> ContextScore:
        everything, current, in_past = " ", " ", False
        for line in context.splitlines():
            in_past = in_past or line == "## Resolved"
            if text := plain(line).lstrip():
                everything += text
                current += "| " if in_past or _PAST.match(line) else text
        missing = [
            e
            for e in self.expected
            if e.text not in (everything if e.group == "resolved_failure_notes" else current)
        ]
        lost, total = (
            sum(2 if e.required else 1 for e in some) for some in (missing, self.expected)
        )
        stale = tuple(text for text in self._stale if text in current)
        tokens = count_tokens(context)
        return ContextScore(
            recall=1 - lost / total if total else 1.0,
            freshness=1 - 0.5 * len(stale) / (len(self._stale) or 1),
            tokens=tokens,
            token_ratio=tokens / self.transcript_tokens,
            missing=tuple(e.phrase for e in missing),
            stale=stale,
            leaked=tuple(text for text in self._forbidden if text in everything),
        )
