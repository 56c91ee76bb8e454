"""Checking a dataset for shared content, conflicting labels, imbalance and shortcuts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from pytest_arena.data.audit_cases import Case, Finding, Sides, digest
from pytest_arena.data.audit_shortcuts import find_shortcuts
from pytest_arena.data.messages import parse_messages
from pytest_arena.text import count, first_few, one_line

#: With more labels than this, they are free answers rather than classes.
MAX_CLASSES = 100
#: The commonest label is at least this many times as common as the rarest.
IMBALANCE = 2
#: Shorter texts, such as a subject line, recur by chance.
_MIN_SHARED_TEXT = 30

Groups = list[list[Case]]


def audit(cases: Sequence[Case], sides: Sides) -> list[Finding]:
    """What is wrong with these cases, or worth knowing about them. Leaks come first."""
    by_content = defaultdict(list)
    for case in cases:
        by_content[case.content(sides)].append(case)
    copies = [group for group in by_content.values() if len(group) > 1]
    distinct = [group[0] for group in by_content.values()]
    findings = [
        *_shared_content(copies),
        *_conflicts(copies, sides),
        *_duplicates(copies),
        *_shared_texts(distinct),
    ]
    labels = Counter(case.label for case in cases if case.label)
    if 0 < len(labels) <= min(MAX_CLASSES, max(2, len(cases) // 2)):
        findings += _imbalance(cases, sorted(labels))
        # A copy among the held-out rows would not be held out.
        findings += find_shortcuts(distinct, sides)
    else:
        why = "the labels hardly repeat" if labels else "there are no labels"
        message = f"Balance and shortcuts were not checked: {why}."
        findings.append(Finding("not_checked", "note", message))
    return sorted(findings, key=lambda finding: finding.severity != "leak")


def _shared_content(copies: Groups) -> Iterator[Finding]:
    if shared := [group for group in copies if len({case.split for case in group}) > 1]:
        pairs = [(group[0], _in_other_split(group)) for group in shared]
        examples = [
            f"{_named(one)} and {_named(other)} ({_how(one, other)})" for one, other in pairs
        ]
        message = f"More than one split holds the same content ({count(len(shared), 'case')})"
        fix = "Keep each in one split."
        yield Finding("shared_content", "leak", f"{message}: {_few(examples)}. {fix}", _ids(shared))


def _conflicts(copies: Groups, sides: Sides) -> Iterator[Finding]:
    def verdict(case: Case) -> str:
        """For a pair, the answer that won, on whichever side it stands."""
        return case.digests[sides[case.label]] if case.label in sides else case.label

    if torn := [group for group in copies if len(set(map(verdict, group))) > 1]:
        examples = []
        for one, *others in torn:
            other = next(case for case in others if verdict(case) != verdict(one))
            swapped = " with its sides swapped" * (one.digests != other.digests)
            examples.append(
                f"{_named(one)} is {one_line(one.label, 30)!r}, "
                f"{_named(other)}{swapped} is {one_line(other.label, 30)!r}"
            )
        message = f"The same content has conflicting labels ({count(len(torn), 'case')})"
        fix = "No agent can get both right."
        yield Finding(
            "conflicting_labels", "note", f"{message}: {_few(examples)}. {fix}", _ids(torn)
        )


def _duplicates(copies: Groups) -> Iterator[Finding]:
    by_split = [
        [case for case in group if case.split == split]
        for group in copies
        for split in dict.fromkeys(case.split for case in group)
    ]
    if repeated := [group for group in by_split if len(group) > 1]:
        examples = [f"{_named(a)} and {_named(b)} ({_how(a, b)})" for a, b, *_ in repeated]
        message = f"A split holds the same content twice or more ({count(len(repeated), 'case')})"
        effect = "Intervals count the copies as independent."
        yield Finding(
            "duplicates", "note", f"{message}: {_few(examples)}. {effect}", _ids(repeated)
        )


def _shared_texts(distinct: Sequence[Case]) -> Iterator[Finding]:
    """Cases in different splits that have one input, or their first question, in common."""
    by_text: dict[str, dict[str, Case]] = defaultdict(dict)
    for case in distinct:
        for name, text in case.inputs.items():
            questions = [turn["content"] for turn in parse_messages(text) if turn["role"] == "user"]
            for part in (case.texts[name], *questions[:1]):
                if len(part) >= _MIN_SHARED_TEXT:
                    by_text[digest(part)].setdefault(case.split, case)
    groups = {tuple(map(id, found.values())): list(found.values()) for found in by_text.values()}
    if shared := [group for group in groups.values() if len(group) > 1]:
        examples = [f"{_named(a)} and {_named(b)}" for a, b, *_ in shared]
        message = (
            f"Rows in different splits have an input or a first question in common "
            f"({count(len(shared), 'case')}): {_few(examples)}. "
            "An agent tuned on one split has met a part of the other."
        )
        yield Finding("shared_text", "note", message, _ids(shared))


def _imbalance(cases: Sequence[Case], labels: Sequence[str]) -> Iterator[Finding]:
    for split in dict.fromkeys(case.split for case in cases):
        counts = Counter(dict.fromkeys(labels, 0))
        counts.update(case.label for case in cases if case.split == split and case.label)
        ranked = counts.most_common()
        (top, most), fewest = ranked[0], ranked[-1][1]
        if most and (len(labels) == 1 or most >= IMBALANCE * fewest):
            message = (
                f"The labels of {split} are imbalanced: "
                f"{first_few((f'{label} {number:,}' for label, number in ranked), 8)}. "
                f"Always answering {one_line(top, 30)!r} scores {most / counts.total():.0%}."
            )
            yield Finding("imbalance", "note", message, {"split": split, "counts": dict(ranked)})


def _in_other_split(group: Sequence[Case]) -> Case:
    return next(case for case in group if case.split != group[0].split)


def _how(one: Case, other: Case) -> str:
    if one.digests != other.digests:
        return "sides swapped"
    return "identical" if one.texts == other.texts else "white space differs"


def _named(case: Case) -> str:
    return f"{case.split} {one_line(case.id, 40)}"


def _few(examples: Sequence[str]) -> str:
    return "; ".join(examples[:3]) + (f"; and {len(examples) - 3:,} more" if examples[3:] else "")


def _ids(groups: Groups) -> dict[str, object]:
    return {
        "groups": [[{"split": case.split, "id": case.id} for case in group] for group in groups]
    }
