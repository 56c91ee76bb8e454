"""Checking a dataset for shared content, conflicting labels, imbalance and shortcuts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from pytest_arena.analysis.audit.cases import Case, Finding, Sides, digest
from pytest_arena.analysis.audit.shortcuts import find_shortcuts
from pytest_arena.core.text import count, first_few, fold, one_line
from pytest_arena.data.messages import parse_messages

#: With more labels than this, they are free answers rather than classes.
MAX_CLASSES = 100
#: Where a domain does not say, labels are classes only if they are short, and few are unique.
_MAX_CLASS_WORDS = 4
_MAX_UNIQUE_SHARE = 0.1
#: An input gives the answer away if it is the label in this share of at least so many rows.
_COPIED_SHARE, _MIN_COPIED = 0.9, 5
#: The commonest label is at least this many times as common as the rarest.
IMBALANCE = 2
#: Shorter texts, such as a subject line, recur by chance.
_MIN_SHARED_TEXT = 30

Groups = list[list[Case]]


def audit(cases: Sequence[Case], sides: Sides, *, classifies: bool = True) -> list[Finding]:
    """What is wrong with these cases, or worth knowing about them. Leaks come first.

    All cases have the same names of inputs. Unless it `classifies`, labels may be free text.
    """
    by_content = defaultdict(list)
    for case in filter(lambda case: case.inputs, cases):
        by_content[case.content(sides)].append(case)
    copies = [group for group in by_content.values() if len(group) > 1]
    distinct = [group[0] for group in by_content.values()]
    findings = [
        *_shared_content(copies),
        *_conflicts(copies, sides, classifies),
        *_duplicates(copies),
        *_shared_texts(distinct),
    ]
    if not distinct:
        findings.append(_not_checked("Copies and shortcuts", "the samples hold no agent's inputs"))
    if why := _why_no_classes(cases if classifies else distinct or cases, classifies):
        findings.append(_not_checked("Balance and shortcuts" if distinct else "Labels", why))
        findings += _labels_in_inputs(distinct)
    else:
        findings += _imbalance(cases, sorted({case.label for case in cases if case.label}))
        # A copy among the held-out rows would not be held out.
        findings += find_shortcuts(distinct, sides) if distinct else []
    return sorted(findings, key=lambda finding: finding.severity != "leak")


def _not_checked(what: str, why: str) -> Finding:
    return Finding("not_checked", "note", f"{what} were not checked: {why}.")


def _why_no_classes(cases: Sequence[Case], classifies: bool) -> str:
    labels = Counter(case.label for case in cases if case.label)
    if not labels:
        return "there are no labels"
    if any(len(case.accepted) > 1 for case in cases):
        return "the labels are lists of accepted answers"
    if not classifies and any(len(label.split()) > _MAX_CLASS_WORDS for label in labels):
        return "the labels are free text"
    if len(labels) > max(2, len(cases) // 2) or (
        not classifies and list(labels.values()).count(1) > _MAX_UNIQUE_SHARE * labels.total()
    ):
        return "the labels hardly repeat"
    return f"there are over {MAX_CLASSES} different labels" if len(labels) > MAX_CLASSES else ""


def _labels_in_inputs(distinct: Sequence[Case]) -> Iterator[Finding]:
    """Only a whole input counts: a passage may rightly hold the answer."""
    labelled = [case for case in distinct if case.label]
    copied = Counter(
        name
        for case in labelled
        for name, text in case.inputs.items()
        if fold(text) in (case.label, *case.accepted)
    )
    for name, rows in copied.items():
        if rows >= max(_MIN_COPIED, _COPIED_SHARE * len(labelled)):
            message = (
                f"The input {name} is the label in {rows:,} of {len(labelled):,} rows. "
                "Keep it from the agent, as with `input_columns`."
            )
            yield Finding("label_in_input", "leak", message, {"input": name, "rows": rows})


def _shared_content(copies: Groups) -> Iterator[Finding]:
    if shared := [group for group in copies if len({case.split for case in group}) > 1]:
        pairs = [(group[0], _in_other_split(group)) for group in shared]
        examples = [
            f"{_named(one)} and {_named(other)} ({_how(one, other)})" for one, other in pairs
        ]
        message = f"More than one split holds the same content ({count(len(shared), 'case')})"
        fix = "Keep each in one split."
        yield Finding("shared_content", "leak", f"{message}: {_few(examples)}. {fix}", _ids(shared))


def _conflicts(copies: Groups, sides: Sides, classifies: bool) -> Iterator[Finding]:
    def verdicts(case: Case) -> frozenset[str]:
        """For a pair, the answer that won, on whichever side it stands."""
        label = case.digests[sides[case.label]] if case.label in sides else case.label
        return case.accepted or frozenset([label])

    def rival(group: Sequence[Case]) -> Case | None:
        return next((case for case in group if verdicts(case).isdisjoint(verdicts(group[0]))), None)

    labelled = ([case for case in group if case.label] for group in copies)
    if torn := [(group, other) for group in labelled if (other := rival(group))]:
        examples = []
        for (one, *_), other in torn:
            swapped = " with its sides swapped" * (one.digests != other.digests)
            examples.append(
                f"{_named(one)} is {one_line(one.label, 30)!r}, "
                f"{_named(other)}{swapped} is {one_line(other.label, 30)!r}"
            )
        message = f"The same content has conflicting labels ({count(len(torn), 'case')})"
        fix = "No agent can get both right." if classifies else "Check that one answer fits both."
        groups = _ids([group for group, _ in torn])
        yield Finding("conflicting_labels", "note", f"{message}: {_few(examples)}. {fix}", groups)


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
        if all(case.cluster == group[0].cluster != "" for group in repeated for case in group):
            effect = "The copies count as one case in intervals, but each is in the score."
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
