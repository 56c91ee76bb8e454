"""Whether what a selector is tested on is apart from what it is trained on."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator

from pytest_arena.benchmarks.selector.jsonfiles import brief
from pytest_arena.benchmarks.selector.validation.dataset import Dataset, Finding, Line, group_by

#: The Jaccard similarity from which two families are near-duplicates.
SIMILAR_TEXT = 0.5
SIMILAR_FEATURES = 0.8
#: With fewer candidates, two fixtures may have equal features by chance.
_MIN_TELLING_ROWS = 3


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
    for content, min_rows in ((_text, 1), (_measurements, _MIN_TELLING_ROWS)):
        copies = defaultdict(list)
        for rows in data.fixtures.values():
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
            shared = len(items & sets[other])
            if (similarity := shared / (len(items) + len(sets[other]) - shared)) >= threshold:
                yield row, other, similarity
        for item in rarest:
            holders[item].append(row)
