"""Whether the pairwise targets describe an order that a selector could learn."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from pytest_arena.benchmarks.selector.jsonfiles import brief
from pytest_arena.benchmarks.selector.validation.consistency import TOLERANCE
from pytest_arena.benchmarks.selector.validation.dataset import Dataset, Finding, Line
from pytest_arena.benchmarks.selector.validation.safety import quarantined_rows
from pytest_arena.text import first_few


def pairs_consistent(data: Dataset) -> Iterator[Finding]:
    """Each pair joins two rows of its fixture, prefers nothing forbidden, and closes no cycle."""
    forbidden = quarantined_rows(data)
    forbidden |= {
        row
        for row in data.rows
        if any(target.claims("forbidden_by_rule") for target in data.targets_of(row))
        or (
            row.feature("status") == "resolved"
            and (data.is_native or row.feature("group") == "open_failures")
        )
    }
    edges: dict[str, dict[tuple[str, str], Line]] = defaultdict(dict)
    for pair in data.pairs:
        names = pair.name("preferred_row_id"), pair.name("other_row_id")
        if problems := list(_problems(data, pair, names, forbidden)):
            yield pair.finding("; ".join(problems))
        if names[0] != names[1]:
            edges[pair.name("fixture_id")][names] = pair
    for pairs in edges.values():
        yield from _cycle(pairs)


def _problems(
    data: Dataset, pair: Line, names: tuple[str, str], forbidden: set[Line]
) -> Iterator[str]:
    fixture = pair.name("fixture_id")
    utilities = []
    for name in names:
        if not (rows := data.by_row_id.get(name)):
            yield f"{brief(name)} is no row"
        elif rows[0].name("fixture_id") != fixture:
            yield f"{brief(name)} is not of the fixture {brief(fixture)}"
        elif (utility := rows[0].number("utility")) is not None:
            utilities.append(utility)
    if names[0] == names[1]:
        yield f"compares {brief(names[0])} with itself"
    if not forbidden.isdisjoint(data.by_row_id.get(names[0], [])):
        yield f"prefers {brief(names[0])}, which is forbidden"
    if data.is_native and len(utilities) == 2 and (margin := pair.number("margin")) is not None:
        gap = utilities[0] - utilities[1]
        if gap < 0 or abs(margin - gap) > TOLERANCE:
            yield f"has the margin {margin:g}, but the rows' utilities differ by {gap:g}"


def _cycle(pairs: dict[tuple[str, str], Line]) -> Iterator[Finding]:
    order: TopologicalSorter[str] = TopologicalSorter()
    for preferred, other in pairs:
        order.add(other, preferred)
    try:
        order.prepare()
    except CycleError as error:
        cycle = error.args[1]
        lines = sorted((pairs[edge] for edge in pairwise(cycle)), key=lambda pair: pair.line)
        others = first_few(str(pair.line) for pair in lines[:-1])
        yield lines[-1].finding(f"closes a cycle of preferences with line {others}")
