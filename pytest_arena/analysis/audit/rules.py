"""Fitting simple rules that guess a label from a phrase or a length."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from pytest_arena.analysis.audit.rows import Row, Sides
from pytest_arena.core.text import first_few, one_line
from pytest_arena.data.messages import answer_text

PHRASES_PER_INPUT = 3
_CANDIDATES = 20  # for each label
#: A text's start and end are this many characters.
_EDGE = 500
#: Of a longer text, only so many characters at either end are searched.
_REACH = 100_000
# A mark, or a character of a script that has no spaces: each counts as a word.
_SINGLE = re.compile(r"([^\w\s-]|[\u0e00-\u0e7f\u3040-\u9fff])")

#: A phrase's lift. Among equals the plainest wins: one that may be anywhere, with most letters.
_Merit = tuple[float, bool, int]


@dataclass(frozen=True)
class Rule:
    kind: str
    description: str
    predict: Callable[[Row], str]


class _Phrase(NamedTuple):
    where: str
    words: str

    def occurs(self, text: str) -> bool:
        part = _places(text)[self.where].lower()
        # Far quicker than cutting all of a long text into words.
        spots = re.finditer(r"\s*".join(map(re.escape, self.words.split())), part)
        around = (part[max(spot.start() - 1, 0) : spot.end() + 1] for spot in spots)
        return any(self.words in _phrases(snippet) for snippet in around)


def fit_rules(rows: Sequence[Row], sides: Sides) -> list[Rule]:
    """The few rules that do best on these rows, which have at least two labels."""
    rules = [_longer_side(rows, sides)] if sides else []
    for name in rows[0].inputs:
        rules += [*_phrase_rules(rows, name), *_length_rule(rows, name)]
    return rules


def _places(text: str) -> dict[str, str]:
    if len(text) > 2 * _REACH:
        text = f"{text[:_REACH]} {text[-_REACH:]}"
    return {"in": text, "near the start of": text[:_EDGE], "near the end of": text[-_EDGE:]}


def _phrases(text: str) -> set[str]:
    """The words, and the pairs of words."""
    words = " ".join(_SINGLE.split(text.lower())).split()
    return {*words, *map(" ".join, pairwise(words))}


def _lift(hits: int, found: int, size: int, total: int) -> float:
    """How much more often a feature is `found` with a label of this `size`: signed chi-squared."""
    excess = hits * total - found * size
    spread = found * (total - found) * size * (total - size)
    return excess * abs(excess) / spread if spread else 0.0


def _commonest_besides(label: str, sizes: Counter[str]) -> str:
    return next(other for other, _ in sizes.most_common() if other != label)


def _phrase_rules(rows: Sequence[Row], name: str) -> Iterator[Rule]:
    sizes = Counter(row.label for row in rows)
    ranked = _best_phrases(rows, name)
    used: set[str] = set()
    offered = 0
    merits = [(merit, label, phrase) for label in ranked for merit, phrase in ranked[label]]
    for _, label, phrase in sorted(merits, reverse=True):
        if offered < PHRASES_PER_INPUT and used.isdisjoint(phrase.words.split()):
            used.update(phrase.words.split())
            offered += 1
            what = f"{one_line(phrase.words, 60)!r} {phrase.where} {name} means {_quoted(label)}"
            yield _lookup(what, name, {label: phrase}, _commonest_besides(label, sizes))
    if len(sizes) > 2:  # one phrase cannot tell more than two labels apart
        tops = sorted(((found[0], label) for label, found in ranked.items() if found), reverse=True)
        best = {label: phrase for (_, phrase), label in tops}
        listed = first_few(f"{phrase.words!r} means {label!r}" for label, phrase in best.items())
        if len(best) > 1:
            default = max(sizes, key=lambda label: (label not in best, sizes[label]))
            yield _lookup(f"a phrase for each label in {name} ({listed})", name, best, default)


def _lookup(description: str, name: str, phrases: Mapping[str, _Phrase], default: str) -> Rule:
    def predict(row: Row) -> str:
        text = row.texts[name]
        return next((label for label, phrase in phrases.items() if phrase.occurs(text)), default)

    return Rule("phrase", description, predict)


def _best_phrases(rows: Sequence[Row], name: str) -> dict[str, list[tuple[_Merit, _Phrase]]]:
    """For each label, the phrases in this input that tell most of it, best first."""
    sizes = Counter(row.label for row in rows)
    # In how many rows each phrase occurs at each place: of all rows, and of each label's.
    every: dict[str, Counter[str]] = defaultdict(Counter)
    own: dict[str, dict[str, Counter[str]]] = {label: defaultdict(Counter) for label in sizes}
    for row in rows:
        for where, part in _places(row.texts[name]).items():
            phrases = _phrases(part)
            own[row.label][where].update(phrases)
            every[where].update(phrases)

    def telling(label: str) -> Iterator[tuple[_Merit, _Phrase]]:
        for where, counts in own[label].items():
            for words, hits in counts.items():
                lift = _lift(hits, every[where][words], sizes[label], len(rows)) if hits > 1 else 0
                if lift > 0:
                    yield (lift, where == "in", sum(map(str.isalpha, words))), _Phrase(where, words)

    return {label: heapq.nlargest(_CANDIDATES, telling(label)) for label in sizes}


def _length_rule(rows: Sequence[Row], name: str) -> Iterator[Rule]:
    sizes = Counter(row.label for row in rows)
    lengths = sorted((len(row.texts[name]), row.label) for row in rows)
    shorter: Counter[str] = Counter()
    best = (0.0, 0, "")
    for found, ((length, label), (following, _)) in enumerate(pairwise(lengths), 1):
        shorter[label] += 1
        if following > length:
            for other, size in sizes.items():
                lift = _lift(shorter[other], found, size, len(rows))
                best = max(best, (lift, (length + following) // 2, other))
    lift, limit, short = best
    if lift:
        long = _commonest_besides(short, sizes)
        yield Rule(
            "length",
            f"a length of at most {limit:,} characters in {name} means {_quoted(short)}",
            lambda row: short if len(row.texts[name]) <= limit else long,
        )


def _longer_side(rows: Sequence[Row], sides: Sides) -> Rule:
    def by_length(row: Row) -> list[str]:
        return sorted(sides, key=lambda label: len(answer_text(row.inputs[sides[label]])))

    wins = Counter(by_length(row).index(row.label) for row in rows if row.label in sides)
    if wins[1] >= wins[0]:
        return Rule("length", "the longer answer wins", lambda row: by_length(row)[1])
    return Rule("length", "the shorter answer wins", lambda row: by_length(row)[0])


def _quoted(label: str) -> str:
    return repr(one_line(label, 30))
