"""Warnings about whether there is enough of everything."""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from pytest_arena.core.text import count
from pytest_arena.selector.jsonfiles import brief
from pytest_arena.selector.validation.dataset import Dataset
from pytest_arena.selector.validation.lines import Finding, as_number, group_by
from pytest_arena.selector.vocabulary import GROUPS, LABELS, SPLITS

MIN_FIXTURES = 100
MIN_ROWS = 1000
MIN_FAMILIES_IN_SPLIT = 3
MIN_INDEPENDENT_CASES = 50
MAX_LABEL_SHARE = 0.8
MAX_UNKNOWN_SHARE = 0.25


def required_state_fits(data: Dataset) -> Iterator[Finding]:
    """The state that every context must hold fits its fixture's budget."""
    for run in data.compact_runs:
        receipt = run.part("receipt")
        if over := as_number(receipt.get("tokens_over_budget")):
            fixture, budget = brief(run.name("fixture_id")), brief(receipt.get("token_budget"))
            yield run.finding(
                f"the required state of {fixture} is "
                f"{count(round(over), 'token')} over its budget of {budget}"
            )


def min_families(data: Dataset) -> Iterator[Finding]:
    """There are as many families as were asked for."""
    if len(data.families) < (data.min_families or 0):
        yield data.about_rows(f"families: {len(data.families)}; aim for {data.min_families}")


def min_fixtures(data: Dataset) -> Iterator[Finding]:
    """There are at least 100 fixtures."""
    if len(data.fixtures) < MIN_FIXTURES:
        yield data.about_rows(
            f"only {count(len(data.fixtures), 'fixture')}; aim for {MIN_FIXTURES}"
        )


def min_rows(data: Dataset) -> Iterator[Finding]:
    """There are at least 1,000 rows, and a file of pairs holds some."""
    if data.files.pairs and not data.pairs:
        yield Finding(data.files.pairs, 1, "holds no pairs")
    elif data.pairs and not data.is_native:
        paired = group_by(data.pairs, "fixture_id")
        # Some fixtures may well have no pair, but they should not crowd at the end of the file.
        at_end = len(list(takewhile(lambda name: name not in paired, reversed(data.fixtures))))
        elsewhere = len(data.fixtures) - len(paired) - at_end
        if at_end > elsewhere + 1:
            yield data.pairs[-1].finding(
                f"seems cut short: the last {at_end} fixtures have no pair"
            )
    if len(data.rows) < MIN_ROWS:
        yield data.about_rows(f"only {count(len(data.rows), 'row')}; aim for {MIN_ROWS:,}")


def split_sizes(data: Dataset) -> Iterator[Finding]:
    """Each split has at least 3 families."""
    for name in SPLITS:
        rows = data.by_split.get(name, [])
        if (families := len(group_by(rows, "fixture_family_id"))) < MIN_FAMILIES_IN_SPLIT:
            message = f"families in {name}: {families}; aim for {MIN_FAMILIES_IN_SPLIT}"
            yield rows[0].finding(message) if rows else data.about_rows(message)


def independent_cases(data: Dataset) -> float:
    """Kish's effective sample size, taking the fixtures of a family as fully correlated."""
    sizes = Counter(rows[0].name("fixture_family_id") for rows in data.fixtures.values()).values()
    return sum(sizes) ** 2 / (sum(size * size for size in sizes) or 1)


def effective_size(data: Dataset) -> Iterator[Finding]:
    """The fixtures amount to at least 50 independent cases."""
    if (cases := round(independent_cases(data))) < MIN_INDEPENDENT_CASES:
        yield data.about_rows(
            f"{count(len(data.fixtures), 'fixture')} are about {count(cases, 'independent case')}, "
            f"since a family tells one story; aim for {MIN_INDEPENDENT_CASES} with more sources"
        )


def label_distribution(data: Dataset) -> Iterator[Finding]:
    """No label has over 80% of the rows, nor `unknown` over 25%; each split has helpful rows."""
    by_label = group_by(data.rows, "label")
    for label in LABELS:
        rows = by_label.get(label, [])
        limit = MAX_UNKNOWN_SHARE if label == "unknown" else MAX_LABEL_SHARE
        if len(rows) > limit * len(data.rows):
            yield rows[0].finding(f"{len(rows) / len(data.rows):.0%} of the rows are {label}")
    for name in SPLITS:
        rows = data.by_split.get(name, [])
        if rows and all(row.name("label") != "helpful" for row in rows):
            yield rows[0].finding(f"no row in {name} is helpful")


def group_coverage(data: Dataset) -> Iterator[Finding]:
    """Each of the twelve groups has rows in the training split."""
    for group in GROUPS:
        if not (rows := data.by_group.get(group)):
            yield data.about_rows(f"no row is in the group {group}")
        elif all(row.name("split") != "train" for row in rows):
            yield rows[0].finding(f"the group {group} has no row in train")
