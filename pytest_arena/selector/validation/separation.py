"""Whether what a selector is tested on is apart from what it is trained on."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Set
from itertools import chain

from pytest_arena.selector.building.variants import VARIANTS
from pytest_arena.selector.jsonfiles import brief
from pytest_arena.selector.validation.dataset import Dataset
from pytest_arena.selector.validation.lines import Finding, Line, group_by
from pytest_arena.selector.wording import words

#: The Jaccard similarity from which two families are near-duplicates.
SIMILAR_TEXT = 0.5
SIMILAR_FEATURES = 0.8
#: With fewer candidates or words than this, two fixtures may be alike by chance.
_MIN_TO_COMPARE = 3
#: The Jaccard similarity of their words from which two fixtures tell one story.
SAME_STORY = 0.5
#: The same for cuts of different traces, which share their tools' output and their opening words.
SAME_TRACE, _MIN_TRACE_WORDS = 0.95, 100
#: The id that `arena selector import` and then `scale` give a fixture.
_CUT_ID = re.compile(r"task-.+-step\d+-[0-9a-f]{8}__base")


def _text(row: Line) -> str:
    return row.name("content_hash")


def _measurements(row: Line) -> str:
    """The row's plain features but for ids, with its utility and its label."""
    plain = ((k, v) for k, v in row.features.items() if not isinstance(v, dict | list))
    features = sorted((k, v) for k, v in plain if not k.endswith("id"))
    return repr((features, row.number("utility"), row.name("label")))


def _outline(row: Line) -> str:
    return "/".join(row.feature(key) for key in ("group", "kind", "status", "tokens"))


def families_within_one_split(data: Dataset) -> Iterator[Finding]:
    """No family, and no copy of its content under another family id, is in two splits."""
    cuts = _cuts(data)
    reported = set()
    for row, message in chain(_divided(data), _copied(data, cuts), _retold(data, cuts)):
        if row not in reported:
            reported.add(row)
            yield row.finding(message)


def _strays(rows: list[Line]) -> Iterator[tuple[Line, Line]]:
    """Of rows that belong in one split: one from each other split, with one from the largest."""
    splits = sorted(group_by(rows, "split").values(), key=len, reverse=True)
    return ((other[0], splits[0][0]) for other in splits[1:])


def _same(key: str, row: Line, other: Line) -> bool:
    return row.name(key) == other.name(key)


def _in_split(row: Line) -> str:
    return f"{brief(row.name('fixture_id'))} in {brief(row.name('split'))}"


def _divided(data: Dataset) -> Iterator[tuple[Line, str]]:
    """Families and fixtures that have rows in two splits."""
    for noun, groups in (("family", data.families), ("fixture", data.fixtures)):
        for name, rows in groups.items():
            for stray, home in _strays(rows):
                here, there = brief(stray.name("split")), brief(home.name("split"))
                where = f"is in {here} here, and in {there} at line {home.line}"
                yield stray, f"the {noun} {brief(name)} {where}"


def _copied(data: Dataset, cuts: Container[str]) -> Iterator[tuple[Line, str]]:
    """Fixtures of different families and splits whose candidates are all equal."""
    written = [rows for name, rows in data.fixtures.items() if name not in cuts]
    for content, min_rows in ((_text, 1), (_measurements, _MIN_TO_COMPARE)):
        copies = defaultdict(list)
        for rows in written:
            if len(rows) >= min_rows and all(parts := sorted(map(content, rows))):
                copies[tuple(parts)].append(rows[0])
        for stray, home in chain.from_iterable(map(_strays, copies.values())):
            if not _same("fixture_family_id", stray, home):
                original, there = brief(home.name("fixture_id")), brief(home.name("split"))
                where = f"which is in {there} at line {home.line}"
                yield stray, f"{_in_split(stray)} has the content of {original}, {where}"


def _cuts(data: Dataset) -> dict[str, tuple[str | None, ...]]:
    """The fixtures that were cut from real traces, each with the trace and the step."""
    if not data.suite:
        return {name: (name,) for name in data.fixtures if _CUT_ID.fullmatch(name)}
    return {
        fixture.fixture_id: (fixture.metadata.get("trace"), fixture.metadata.get("step"))
        for fixture in data.suite
        if fixture.is_from_a_trace
    }


def _stories(data: Dataset, cuts: Container[str]) -> dict[Line, set[Hashable]]:
    """The words of each fixture that is no variant of another, by its first row."""
    requests = {fixture.fixture_id: fixture.request for fixture in data.suite}
    stories: dict[Line, set[Hashable]] = {}
    for name, rows in data.fixtures.items():
        if rows[0].name("variant_type") not in VARIANTS.keys() - {"base"}:
            texts = [data.texts.get(row, "") for row in rows]
            if name in cuts:  # cuts of two tasks may differ in their request alone
                texts.append(requests.get(name, ""))
            stories[rows[0]] = set(words(" ".join(texts)))
    return stories


def _retold(data: Dataset, cuts: Mapping[str, Hashable]) -> Iterator[tuple[Line, str]]:
    """Fixtures of different families and splits that tell one story."""
    stories = _stories(data, cuts)
    # Written fixtures are compared with each other, and cuts with those of the same trace and step.
    by_origin: dict[Hashable, dict[Line, set[Hashable]]] = defaultdict(dict)
    for row, story in stories.items():
        by_origin[cuts.get(row.name("fixture_id"))][row] = story
    groups = [(group, SAME_STORY) for group in by_origin.values()]
    if cuts and data.suite:
        long = {row: story for row, story in stories.items() if len(story) >= _MIN_TRACE_WORDS}
        groups.append((long, SAME_TRACE))

    uses = Counter(word for story in stories.values() for word in story)
    boilerplate = {word for word, n in uses.items() if n > max(2, len(stories) / 2)}
    phrases = {r.name("fixture_id"): r.phrases("expected_inclusions") for r in data.compact_runs}

    def expected(row: Line) -> set[str]:
        return set(words(" ".join(phrases.get(row.name("fixture_id"), []))))

    for group, threshold in groups:
        for row, other, similarity in _similar(group, threshold):
            if _same("split", row, other) or _same("fixture_family_id", row, other):
                continue
            in_rare_words = _jaccard(stories[row] - boilerplate, stories[other] - boilerplate)
            if max(in_rare_words, _jaccard(expected(row), expected(other))) >= threshold:
                shares = f"shares {similarity:.0%} of its words with {_in_split(other)}"
                fix = "Give sources of one story one fixture_family_id"
                yield row, f"{_in_split(row)} {shares}. {fix}"


def _jaccard(one: Set[Hashable], other: Set[Hashable]) -> float:
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared or 1)


def no_near_duplicates(data: Dataset) -> Iterator[Finding]:
    """No two families in different splits share most of their candidates."""
    reported = set()
    for content, threshold in ((_text, SIMILAR_TEXT), (_outline, SIMILAR_FEATURES)):
        sets = {rows[0]: _candidates(rows, content) for rows in data.families.values()}
        for row, other, similarity in _similar(sets, threshold):
            if not _same("split", row, other) and row not in reported:
                reported.add(row)
                yield row.finding(
                    f"the family {brief(row.name('fixture_family_id'))} shares {similarity:.0%} of "
                    f"its candidates with {brief(other.name('fixture_family_id'))}, which is in "
                    f"{brief(other.name('split'))} at line {other.line}"
                )


def _candidates(rows: list[Line], content: Callable[[Line], str]) -> set[Hashable]:
    """What all the fixtures of a family have, which leaves out the noise of its variants."""
    fixtures = [Counter(map(content, part)) for part in group_by(rows, "fixture_id").values()]
    shared = fixtures[0] if fixtures else Counter()
    for fixture in fixtures[1:]:
        shared &= fixture
    return {(item, copy) for item, copies in shared.items() if item for copy in range(copies)}


def _similar(
    sets: dict[Line, set[Hashable]], threshold: float
) -> Iterator[tuple[Line, Line, float]]:
    """The pairs whose Jaccard similarity reaches the threshold, each with that similarity.

    Such sets must share one of their rarest items, so few pairs need comparing.
    """
    frequency = Counter(item for items in sets.values() for item in items)
    holders: dict[Hashable, list[Line]] = defaultdict(list)
    for row, items in sets.items():
        if len(items) < _MIN_TO_COMPARE:
            continue
        rarest = sorted(items, key=lambda item: (frequency[item], item))
        rarest = rarest[: len(items) - math.floor(threshold * len(items)) + 1]
        for other in dict.fromkeys(other for item in rarest for other in holders[item]):
            if (similarity := _jaccard(items, sets[other])) >= threshold:
                yield row, other, similarity
        for item in rarest:
            holders[item].append(row)
