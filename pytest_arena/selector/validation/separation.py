"""Whether what a selector is tested on is apart from what it is trained on."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Set

from pytest_arena.selector.fixtures import FROM_A_TRACE
from pytest_arena.selector.jsonfiles import brief
from pytest_arena.selector.validation.dataset import (
    Dataset,
    Finding,
    Line,
    as_list,
    as_name,
    as_object,
    group_by,
)
from pytest_arena.selector.variants import VARIANTS
from pytest_arena.selector.wording import words

#: The Jaccard similarity from which two families are near-duplicates.
SIMILAR_TEXT = 0.5
SIMILAR_FEATURES = 0.8
#: With fewer candidates, two fixtures may have equal features by chance.
_MIN_TELLING_ROWS = 3
#: The Jaccard similarity of their words from which two fixtures tell one story.
SAME_STORY = 0.5
#: Real traces of different tasks share their tools' output, and often open with the same words.
SAME_TRACE, _MIN_TRACE_WORDS = 0.95, 100
_CUT_ID = re.compile(r"task-.+-step\d+-[0-9a-f]{8}__base")


def _text(row: Line) -> str:
    return row.name("content_hash")


def _measurements(row: Line) -> str:
    features = sorted(item for item in row.features.items() if not isinstance(item[1], dict | list))
    values = [(k, v) for k, v in features if not k.endswith("id")] + [("", row.number("utility"))]
    return repr((values, row.name("label")))


def _outline(row: Line) -> str:
    return "/".join(row.feature(key) for key in ("group", "kind", "status", "tokens"))


def _strays(rows: list[Line]) -> Iterator[tuple[Line, Line]]:
    """A row of each split but the one that has most of them, with a row of that one."""
    home, *others = sorted(group_by(rows, "split").values(), key=len, reverse=True) or [[]]
    return ((other[0], home[0]) for other in others)


def families_within_one_split(data: Dataset) -> Iterator[Finding]:
    """No family, and no copy of its content under another family id, is in two splits."""
    reported = set()
    for noun, groups in (("family", data.families), ("fixture", data.fixtures)):
        for name, rows in groups.items():
            for stray, home in _strays(rows):
                if stray not in reported:
                    reported.add(stray)
                    yield stray.finding(
                        f"the {noun} {brief(name)} is in {brief(stray.name('split'))} here, "
                        f"and in {brief(home.name('split'))} at line {home.line}"
                    )
    cuts = _cuts(data)
    written = [rows for name, rows in data.fixtures.items() if name not in cuts]
    for content, min_rows in ((_text, 1), (_measurements, _MIN_TELLING_ROWS)):
        copies = defaultdict(list)
        for rows in written:
            if len(rows) >= min_rows and all(parts := sorted(map(content, rows))):
                copies[tuple(parts)].append(rows[0])
        for stray, home in (pair for rows in copies.values() for pair in _strays(rows)):
            families = stray.name("fixture_family_id"), home.name("fixture_family_id")
            if stray not in reported and families[0] != families[1]:
                reported.add(stray)
                yield stray.finding(
                    f"{brief(stray.name('fixture_id'))} in {brief(stray.name('split'))} has the "
                    f"content of {brief(home.name('fixture_id'))}, which is in "
                    f"{brief(home.name('split'))} at line {home.line}"
                )
    for row, other, similarity in _retold(data, cuts):
        families = row.name("fixture_family_id"), other.name("fixture_family_id")
        if row not in reported and families[0] != families[1]:
            reported.add(row)
            yield row.finding(
                f"{brief(row.name('fixture_id'))} in {brief(row.name('split'))} shares "
                f"{similarity:.0%} of its words with {brief(other.name('fixture_id'))} in "
                f"{brief(other.name('split'))}. Give sources of one story one fixture_family_id"
            )


def _cuts(data: Dataset) -> dict[str, tuple[str | None, ...]]:
    """The fixtures that were cut from real traces, each with the trace and the step."""
    if not data.suite:
        return {name: (name,) for name in data.fixtures if _CUT_ID.fullmatch(name)}
    return {
        fixture.fixture_id: (fixture.metadata.get("trace"), fixture.metadata.get("step"))
        for fixture in data.suite
        if fixture.metadata.get("fixture_source") == FROM_A_TRACE
    }


def _retold(data: Dataset, cuts: Mapping[str, Hashable]) -> Iterator[tuple[Line, Line, float]]:
    """Fixtures in different splits that tell one story, with the share of words in common."""
    requests = {fixture.fixture_id: fixture.request for fixture in data.suite}
    stories: dict[Line, set[Hashable]] = {}
    origins = defaultdict[Hashable, dict[Line, set[Hashable]]](dict)
    for name, rows in data.fixtures.items():
        if rows[0].name("variant_type") not in VARIANTS.keys() - {"base"}:
            # Cuts of two tasks may differ in their request alone.
            texts = [
                requests.get(name, "") * (name in cuts),
                *(data.texts.get(r, "") for r in rows),
            ]
            stories[rows[0]] = origins[cuts.get(name)][rows[0]] = set(words(" ".join(texts)))
    long = {row: story for row, story in stories.items() if len(story) >= _MIN_TRACE_WORDS}
    groups = [(group, SAME_STORY) for group in origins.values()]
    groups += [(long, SAME_TRACE)] if cuts and data.suite else []
    uses = Counter(word for story in stories.values() for word in story)
    boilerplate = {word for word, n in uses.items() if n > max(2, len(stories) / 2)}
    expected = {
        run.name("fixture_id"): as_list(
            as_object(run.data.get("ground_truth")).get("expected_inclusions")
        )
        for run in data.compact_runs
    }
    for group, threshold in groups:
        for row, other, similarity in _similar(group, threshold):
            if row.name("split") == other.name("split"):
                continue
            own = (stories[each] - boilerplate for each in (row, other))
            wanted = (
                set(words(" ".join(map(as_name, expected.get(each.name("fixture_id"), [])))))
                for each in (row, other)
            )
            if max(_jaccard(*own), _jaccard(*wanted)) >= threshold:
                yield row, other, similarity


def _jaccard(one: Set[Hashable], other: Set[Hashable]) -> float:
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared or 1)


def no_near_duplicates(data: Dataset) -> Iterator[Finding]:
    """No two families in different splits share most of their candidates."""
    reported = set()
    for content, threshold in ((_text, SIMILAR_TEXT), (_outline, SIMILAR_FEATURES)):
        sets = {rows[0]: _candidates(rows, content) for rows in data.families.values()}
        for row, other, similarity in _similar(sets, threshold):
            if row.name("split") != other.name("split") and row not in reported:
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
    """Similar sets must share one of their rarest items, so few pairs need comparing."""
    frequency = Counter(item for items in sets.values() for item in items)
    holders: dict[Hashable, list[Line]] = defaultdict(list)
    for row, items in sets.items():
        if len(items) < _MIN_TELLING_ROWS:
            continue
        rarest = sorted(items, key=lambda item: (frequency[item], item))
        rarest = rarest[: len(items) - math.floor(threshold * len(items)) + 1]
        for other in dict.fromkeys(other for item in rarest for other in holders[item]):
            if (similarity := _jaccard(items, sets[other])) >= threshold:
                yield row, other, similarity
        for item in rarest:
            holders[item].append(row)
