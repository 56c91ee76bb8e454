"""Checking a dataset for shared content, conflicting labels, imbalance and shortcuts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from pytest_arena.analysis.audit.copies import conflicts, duplicates, shared_content, shared_texts
from pytest_arena.analysis.audit.rows import Finding, Row, Sides, not_checked
from pytest_arena.analysis.audit.shortcuts import find_shortcuts
from pytest_arena.core.text import first_few, fold, one_line

#: With more labels than this, they are free answers rather than classes.
MAX_CLASSES = 100
#: Where a domain does not say, labels are classes only if they are short, and few are unique.
_MAX_CLASS_WORDS = 4
_MAX_UNIQUE_SHARE = 0.1
#: An input gives the answer away if it is the label in this share of at least so many rows.
_COPIED_SHARE, _MIN_COPIED = 0.9, 5
#: The commonest label is at least this many times as common as the rarest.
IMBALANCE = 2


def audit(rows: Sequence[Row], sides: Sides, *, classifies: bool = True) -> list[Finding]:
    """What is wrong with these rows, or worth knowing about them. Leaks come first.

    All rows have the same names of inputs. Unless it `classifies`, labels may be free text.
    """
    by_content = defaultdict(list)
    for row in rows:
        if row.inputs:
            by_content[row.content(sides)].append(row)
    copies = [group for group in by_content.values() if len(group) > 1]
    distinct = [group[0] for group in by_content.values()]
    findings = [
        *shared_content(copies),
        *conflicts(copies, sides, classifies),
        *duplicates(copies),
        *shared_texts(distinct),
    ]
    if not distinct:
        findings.append(not_checked("Copies and shortcuts", "the samples hold no agent's inputs"))
    if why := _why_no_classes(rows if classifies else distinct or rows, classifies):
        findings.append(not_checked("Balance and shortcuts" if distinct else "Labels", why))
        findings += _labels_in_inputs(distinct)
    else:
        findings += _imbalance(rows, sorted({row.label for row in rows if row.label}))
        if distinct:  # not all the rows, since a row with a copy cannot be held out
            findings += find_shortcuts(distinct, sides)
    return sorted(findings, key=lambda finding: finding.severity != "leak")


def _why_no_classes(rows: Sequence[Row], classifies: bool) -> str:
    labels = Counter(row.label for row in rows if row.label)
    if not labels:
        return "there are no labels"
    if any(len(row.accepted) > 1 for row in rows):
        return "the labels are lists of accepted answers"
    if not classifies and any(len(label.split()) > _MAX_CLASS_WORDS for label in labels):
        return "the labels are free text"
    are_unique = list(labels.values()).count(1) > _MAX_UNIQUE_SHARE * labels.total()
    if len(labels) > max(2, len(rows) // 2) or (are_unique and not classifies):
        return "the labels hardly repeat"
    return f"there are over {MAX_CLASSES} different labels" if len(labels) > MAX_CLASSES else ""


def _labels_in_inputs(distinct: Sequence[Row]) -> Iterator[Finding]:
    """Only a whole input counts: a passage may rightly hold the answer."""
    labelled = [row for row in distinct if row.label]
    copied = Counter(
        name
        for row in labelled
        for name, text in row.inputs.items()
        if fold(text) in (row.label, *row.accepted)
    )
    for name, times in copied.items():
        if times >= max(_MIN_COPIED, _COPIED_SHARE * len(labelled)):
            message = (
                f"The input {name} is the label in {times:,} of {len(labelled):,} rows. "
                "Keep it from the agent, as with `input_columns`."
            )
            yield Finding("label_in_input", "leak", message, {"input": name, "rows": times})


def _imbalance(rows: Sequence[Row], labels: Sequence[str]) -> Iterator[Finding]:
    for split in dict.fromkeys(row.split for row in rows):
        counts = Counter(dict.fromkeys(labels, 0))
        counts.update(row.label for row in rows if row.split == split and row.label)
        ranked = counts.most_common()
        (top, most), fewest = ranked[0], ranked[-1][1]
        if most and (len(labels) == 1 or most >= IMBALANCE * fewest):
            message = (
                f"The labels of {split} are imbalanced: "
                f"{first_few((f'{label} {number:,}' for label, number in ranked), 8)}. "
                f"Always answering {one_line(top, 30)!r} scores {most / counts.total():.0%}."
            )
            yield Finding("imbalance", "note", message, {"split": split, "counts": dict(ranked)})
