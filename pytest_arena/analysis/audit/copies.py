"""Finding rows with the same content: in two splits, with two labels, or twice in one split."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pytest_arena.analysis.audit.rows import Finding, Row, Severity, Sides, digest
from pytest_arena.core.text import count, one_line
from pytest_arena.data.messages import parse_messages

#: Shorter texts, such as a subject line, recur by chance.
_MIN_SHARED_TEXT = 30
_MAX_EXAMPLES = 3

#: Each group is rows that have something in common.
Groups = list[list[Row]]


def shared_content(copies: Groups) -> Iterator[Finding]:
    def example(group: list[Row]) -> str:
        return _pair(group[0], next(row for row in group if row.split != group[0].split))

    if shared := [group for group in copies if len({row.split for row in group}) > 1]:
        what, fix = "More than one split holds the same content", "Keep each in one split."
        yield _finding("shared_content", "leak", what, shared, list(map(example, shared)), fix)


def conflicts(copies: Groups, sides: Sides, classifies: bool) -> Iterator[Finding]:
    def answers(row: Row) -> frozenset[str]:
        """For a pair, the answer that won, on whichever side it stands."""
        label = row.digests[sides[row.label]] if row.label in sides else row.label
        return row.accepted or frozenset([label])

    groups, examples = [], []
    for group in ([row for row in group if row.label] for group in copies):
        if others := [row for row in group if answers(row).isdisjoint(answers(group[0]))]:
            one, other = group[0], others[0]
            swapped = "" if one.digests == other.digests else " with its sides swapped"
            groups.append(group)
            examples.append(
                f"{_named(one)} is {one_line(one.label, 30)!r}, "
                f"{_named(other)}{swapped} is {one_line(other.label, 30)!r}"
            )
    if groups:
        what = "The same content has conflicting labels"
        fix = "No agent can get both right." if classifies else "Check that one answer fits both."
        yield _finding("conflicting_labels", "note", what, groups, examples, fix)


def duplicates(copies: Groups) -> Iterator[Finding]:
    by_split = [
        [row for row in group if row.split == split]
        for group in copies
        for split in dict.fromkeys(row.split for row in group)
    ]
    if repeated := [group for group in by_split if len(group) > 1]:
        what = "A split holds the same content twice or more"
        examples = [_pair(one, other) for one, other, *_ in repeated]
        effect = "Intervals count the copies as independent."
        if all(row.cluster == group[0].cluster != "" for group in repeated for row in group):
            effect = "The copies count as one case in intervals, but each is in the score."
        yield _finding("duplicates", "note", what, repeated, examples, effect)


def shared_texts(distinct: Sequence[Row]) -> Iterator[Finding]:
    """Rows in different splits that have one input, or their first question, in common."""
    by_text: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in distinct:
        for name, text in row.inputs.items():
            questions = [turn["content"] for turn in parse_messages(text) if turn["role"] == "user"]
            for part in (row.texts[name], *questions[:1]):
                if len(part) >= _MIN_SHARED_TEXT:
                    by_text[digest(part)].setdefault(row.split, row)
    # Rows that share several texts are listed once.
    groups = {tuple(map(id, found.values())): list(found.values()) for found in by_text.values()}
    if shared := [group for group in groups.values() if len(group) > 1]:
        what = "Rows in different splits have an input or a first question in common"
        examples = [f"{_named(one)} and {_named(other)}" for one, other, *_ in shared]
        effect = "An agent tuned on one split has met a part of the other."
        yield _finding("shared_text", "note", what, shared, examples, effect)


def _finding(
    kind: str, severity: Severity, what: str, groups: Groups, examples: list[str], ending: str
) -> Finding:
    listed = "; ".join(examples[:_MAX_EXAMPLES])
    if len(examples) > _MAX_EXAMPLES:
        listed += f"; and {len(examples) - _MAX_EXAMPLES:,} more"
    ids = [[{"split": row.split, "id": row.id} for row in group] for group in groups]
    message = f"{what} ({count(len(groups), 'case')}): {listed}. {ending}"
    return Finding(kind, severity, message, {"groups": ids})


def _pair(one: Row, other: Row) -> str:
    how = "identical" if one.texts == other.texts else "white space differs"
    if one.digests != other.digests:
        how = "sides swapped"
    return f"{_named(one)} and {_named(other)} ({how})"


def _named(row: Row) -> str:
    return f"{row.split} {one_line(row.id, 40)}"
