"""Whether the pairwise targets describe an order that a selector could learn."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from pytest_arena.core.text import first_few
from pytest_arena.selector.jsonfiles import brief
from pytest_arena.selector.validation.dataset import Dataset, Finding, Line
from pytest_arena.selector.validation.derivation import underived
from pytest_arena.selector.validation.safety import quarantined_rows


def pairs_consistent(data: Dataset) -> Iterator[Finding]:
    """Each pair joins two rows of its fixture, prefers nothing forbidden, and closes no cycle."""
    forbidden = quarantined_rows(data)
    forbidden |= {
        row
        for row in data.rows
        if any(target.claims("forbidden_by_rule") for target in data.targets_of(row))
        or (row.feature("status"), row.feature("group")) == ("resolved", "open_failures")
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
    yield from underived(data, pairs=True)


def _problems(
    data: Dataset, pair: Line, names: tuple[str, str], forbidden: set[Line]
) -> Iterator[str]:
    fixture = pair.name("fixture_id")
    for name in names:
        if not (rows := data.by_row_id.get(name)):
            yield f"{brief(name)} is no row"
        elif rows[0].name("fixture_id") != fixture:
            yield f"{brief(name)} is not of the fixture {brief(fixture)}"
    if names[0] == names[1]:
        yield f"compares {brief(names[0])} with itself"
    if not forbidden.isdisjoint(data.by_row_id.get(names[0], [])):
        yield f"prefers {brief(names[0])}, which is forbidden"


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
