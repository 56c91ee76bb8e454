"""Judging shortcuts: rules are chosen on half of the rows, and tested on the other half.

However many phrases were tried on the first half, only the chosen rules meet the second, so a
Bonferroni correction for those few bounds the chance of any false alarm.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import comb

from pytest_arena.analysis.audit.rows import Finding, Row, Sides, digest, not_checked
from pytest_arena.analysis.audit.rules import Rule, fit_rules

ALPHA = 0.05
#: A leak removes this share of the errors of always giving the commonest label.
NEAR_PERFECT = 0.8
#: With fewer rows than this, not even a perfect rule could be told from chance.
MIN_ROWS = 20
#: A large dataset is sampled: each half has at most so many rows, and about so many characters.
_MAX_ROWS = 2_000
_MAX_CHARACTERS = 5_000_000
#: However long its rows are, each half gets about so many.
_ENOUGH_ROWS = 50


def find_shortcuts(rows: Sequence[Row], sides: Sides) -> list[Finding]:
    """The rules that predict the label, best first. No row may be a copy of another."""
    fit, held_out = _halves([row for row in rows if row.label], sides)
    if len(fit) + len(held_out) < MIN_ROWS or min(map(_count_labels, (fit, held_out))) < 2:
        labels = "two labels that recur in different rows or clusters"
        return [not_checked("Shortcuts", f"that takes {MIN_ROWS} distinct rows, and {labels}")]
    rules = fit_rules(fit, sides)
    judged = [_test_rule(rule, fit, held_out, len(rules)) for rule in rules]
    findings = [finding for finding in judged if finding]
    return sorted(findings, key=lambda finding: -finding.details["accuracy"])


def _count_labels(rows: Sequence[Row]) -> int:
    return len({row.label for row in rows})


def _halves(rows: Sequence[Row], sides: Sides) -> tuple[list[Row], list[Row]]:
    """Deal each label's rows out in turn, a cluster whole, in an order set by their content."""
    clusters = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.content(sides)):
        clusters[digest(row.cluster) if row.cluster else row.content(sides)].append(row)
    halves: tuple[list[Row], list[Row]] = ([], [])
    dealt: Counter[str] = Counter()
    taken = characters = 0
    for _, cluster in sorted(clusters.items()):
        halves[dealt[cluster[0].label] % 2].extend(cluster)
        dealt[cluster[0].label] += 1
        taken += len(cluster)
        characters += sum(len(text) for row in cluster for text in row.texts.values())
        full = taken >= 2 * _MAX_ROWS or characters >= 2 * _MAX_CHARACTERS
        if full and dealt.total() >= 2 * _ENOUGH_ROWS:
            break
    # The rows of a cluster are not independent evidence, so one stands for all.
    held_out = {row.cluster or row.content(sides): row for row in reversed(halves[1])}
    return halves[0], list(held_out.values())


def _test_rule(
    rule: Rule, fit: Sequence[Row], held_out: Sequence[Row], tried: int
) -> Finding | None:
    labels = [row.label for row in held_out]
    guesses = [rule.predict(row) for row in held_out]
    p_value = min(1.0, tried * _p_value(guesses, labels))
    if p_value > ALPHA:
        return None
    right, commonest = _scores(guesses, labels)
    leak = _is_near_perfect(guesses, labels) and _is_near_perfect(
        [rule.predict(row) for row in fit], [row.label for row in fit]
    )
    size, chance = len(labels), "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
    message = (
        f"{'A near-perfect' if leak else 'A weak'} shortcut: {rule.description}. "
        f"It is right on {right:,} of {size:,} held-out rows ({right / size:.0%}, against "
        f"{commonest / size:.0%} for the commonest label; {chance})."
    )
    details = {
        "rule": rule.description,
        "feature": rule.kind,
        "accuracy": right / size,
        "majority_class_accuracy": commonest / size,
        "held_out": size,
        "p_value": p_value,
    }
    return Finding("shortcut", "leak" if leak else "note", message, details)


def _scores(guesses: Sequence[str], labels: Sequence[str]) -> tuple[int, int]:
    """How many guesses are right, and how many the commonest label would get right."""
    right = sum(guess == label for guess, label in zip(guesses, labels, strict=True))
    return right, max(Counter(labels).values())


def _is_near_perfect(guesses: Sequence[str], labels: Sequence[str]) -> bool:
    right, commonest = _scores(guesses, labels)
    return right - commonest >= NEAR_PERFECT * (len(labels) - commonest)


def _p_value(guesses: Sequence[str], labels: Sequence[str]) -> float:
    """Fisher's one-sided exact test of each guessed label against the rest, corrected."""
    guessed, sizes = Counter(guesses), Counter(labels)
    hits = Counter(label for guess, label in zip(guesses, labels, strict=True) if guess == label)
    tails = [
        at_least(hits[label], times, sizes[label], len(labels)) for label, times in guessed.items()
    ]
    # With two labels, the two tests are one and the same.
    return min(tails) * (1 if len(guessed | sizes) == 2 else len(tails))


def at_least(hits: int, drawn: int, marked: int, total: int) -> float:
    """The hypergeometric tail. Importing SciPy's would take longer than most audits."""
    ways = (comb(marked, n) * comb(total - marked, drawn - n) for n in range(hits, drawn + 1))
    return sum(ways) / comb(total, drawn)
