"""Deciding which label a reply settles on."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from string import ascii_uppercase

from pytest_arena.core.records import Json
from pytest_arena.core.thinking import without_thinking
from pytest_arena.scorers.replies.declarations import KEYS, VERDICT_KEYS, declarations
from pytest_arena.scorers.replies.hedges import CORRECTION, RETRACTION, sentence_before
from pytest_arena.scorers.replies.labels import Labels, Options
from pytest_arena.scorers.replies.objects import as_object, replace_objects
from pytest_arena.scorers.replies.quotations import Source, own_words
from pytest_arena.scorers.replies.remarks import emphases, remarks
from pytest_arena.scorers.replies.spelling import plain
from pytest_arena.scorers.replies.statements import Force, Statement

_NEAR = 40  # characters from a correction to what it corrects to

# A run asks about the same labels again and again.
_labels = lru_cache(maxsize=64)(Labels)
_options = lru_cache(maxsize=64)(Options)


def exact_label(reply: str, labels: Sequence[str]) -> str | None:
    """The label, if the reply is that alone, or the JSON object that was asked for."""
    answer = without_reasoning(reply)
    found = as_object(answer) or {}
    answer = str(found.get("answer", answer)).strip()
    if answer in labels:  # it may be all punctuation, as some keys of a game are
        return answer
    mention = _labels(tuple(labels)).alone(plain(answer))
    return None if not mention or mention.label is None else labels[mention.label]


def find_label(reply: str, labels: Sequence[str], question: str = "") -> str | None:
    """The label that the reply plainly gives. What it quotes from `question` is passed over."""
    if (label := exact_label(reply, labels)) is not None:
        return label
    index = read_label(reply, _labels(tuple(labels)), Source(question))
    return None if index is None else labels[index]


def find_option(reply: str, options: Sequence[str], question: str = "") -> int | None:
    """The index of the option that the reply plainly gives, by its letter or by its text."""
    alone = without_reasoning(reply).strip()
    # An option's text may itself hold quotations, hedges or letters.
    if options.count(alone) == 1 and not exact_label(alone, ascii_uppercase[: len(options)]):
        return options.index(alone)
    return read_label(reply, _options(tuple(options)), Source(question))


def read_label(reply: str, labels: Labels, source: Source) -> int | None:
    """The index of the label that the reply settles on, in its own words."""
    text = _objects_as_fields(without_reasoning(reply), labels, source)
    text = own_words(plain(text), source, labels)
    stated = [*declarations(text, labels), *remarks(text, labels)] or list(emphases(text, labels))
    own = [
        statement
        for statement in sorted(stated, key=lambda statement: (statement.end, statement.force))
        if not source.has_statement(
            text[statement.start : statement.end], sentence_before(text, statement.start)
        )
    ]
    return _settle(text, _without_asides(own))


def _objects_as_fields(text: str, labels: Labels, source: Source) -> str:
    """Of a JSON object only the answer is read, and not the reasoning beside it."""
    is_whole = as_object(text) is not None

    def as_fields(found: Json) -> str | None:
        keys = ["answer"] if "answer" in found else [key for key in found if key in KEYS]
        if keys and not is_whole and source.has_line(str(found), labels):
            return "[...]"
        return "".join(f"\n{key}: {found[key]}\n" for key in keys) or None

    return replace_objects(text, as_fields)


def without_reasoning(reply: str) -> str:
    """A JSON object stays whole, since a reasoning tag within it is only text."""
    return reply if as_object(reply) else without_thinking(reply)


def _without_asides(stated: list[Statement]) -> list[Statement]:
    """Beside "Grade: 2", the sentence "The final answer is 4" is about what was graded."""
    has_verdict = any(statement.key in VERDICT_KEYS for statement in stated)
    return [statement for statement in stated if not (has_verdict and statement.key == "answer")]


def _settle(text: str, stated: list[Statement]) -> int | None:
    """A statement stands until a correction or a more forceful one replaces it."""
    if not stated:
        return None
    corrections = [correction.end() for correction in CORRECTION.finditer(text)]
    standing, is_contested = stated[0], False  # a contested statement gives no label
    for later in stated[1:]:
        latest = bisect_right(corrections, later.start) - 1
        is_corrected = latest >= 0 and corrections[latest] > standing.end
        is_direct = is_corrected and later.start - corrections[latest] < _NEAR
        if is_direct or (is_corrected and later.force > Force.REMARK) or _replaces(later, standing):
            standing, is_contested = later, False
        elif later.label != standing.label:
            is_contested |= is_corrected or _contests(later, standing)
    return None if is_contested or RETRACTION.search(text, standing.end) else standing.label


def _replaces(later: Statement, standing: Statement) -> bool:
    if later.by_text and not standing.by_text and standing.label not in (later.label, None):
        return False  # a letter and a text that disagree
    if later.force == standing.force:
        is_narrowed = standing.label is None and later.force > Force.REMARK
        return is_narrowed or later.force == Force.FINAL
    return later.force > standing.force


def _contests(later: Statement, standing: Statement) -> bool:
    """A passing remark does not shake a declared answer, nor a sentence a final one."""
    if later.force == Force.SENTENCE:
        return standing.force < Force.FINAL
    return later.force == Force.REFUSAL or later.force >= standing.force
