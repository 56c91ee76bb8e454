"""Whether the pairwise targets describe an order that a selector could learn."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from pytest_arena.core.text import first_few
from pytest_arena.selector.jsonfiles import brief
from pytest_arena.selector.validation.dataset import Dataset
from pytest_arena.selector.validation.derivation import pairs_follow
from pytest_arena.selector.validation.lines import PAIR_KEY, Finding, Line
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
        preferred, other = pair.identity(PAIR_KEY)
        if problems := list(_problems(data, pair, forbidden)):
            yield pair.finding("; ".join(problems))
        if preferred != other:
            edges[pair.name("fixture_id")][preferred, other] = pair
    for pairs in edges.values():
        yield from _cycle(pairs)
    yield from pairs_follow(data)


def _problems(data: Dataset, pair: Line, forbidden: set[Line]) -> Iterator[str]:
    fixture = pair.name("fixture_id")
    preferred, other = pair.identity(PAIR_KEY)
    for name in (preferred, other):
        if not (row := data.row(name)):
            yield f"{brief(name)} is no row"
        elif row.name("fixture_id") != fixture:
            yield f"{brief(name)} is not of the fixture {brief(fixture)}"
    if preferred == other:
        yield f"compares {brief(preferred)} with itself"
    if not forbidden.isdisjoint(data.by_row_id.get(preferred, [])):
        yield f"prefers {brief(preferred)}, which is forbidden"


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
