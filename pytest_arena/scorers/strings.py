"""Scorers that read the answer as plain text."""

import operator
import re
import string
from collections import Counter
from typing import Annotated, Literal

from msgspec.structs import replace

from pytest_arena.core.errors import BadValue
from pytest_arena.core.records import Json, Score
from pytest_arena.core.text import composed, count, first_few
from pytest_arena.core.validation import limits
from pytest_arena.scorers.context import Context, Needs, any_of, quote
from pytest_arena.scorers.keys import ONE_OR_MORE, AnswerRegex, AnswerText, not_about_thinking
from pytest_arena.scorers.patterns import search
from pytest_arena.scorers.rows import Cells, filled_pattern, filled_texts
from pytest_arena.scorers.whole_words import stands_whole

_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]+")

Count = Annotated[int, limits(ge=0)]


def exact(context: Context, *, case_sensitive: bool = False) -> Score:
    """For short answers with one spelling, or a list of them."""
    text, labels = _normal(context.text.strip(), case_sensitive), context.labels
    spellings = [*labels, context.sample.label.strip()] if labels else []
    is_equal = any(text == _normal(label, case_sensitive) for label in spellings)
    return Score(is_equal, reason=f"read {quote(context.text)}, wanted {any_of(labels)}")


def contains(
    context: Context,
    *,
    value: Annotated[list[AnswerText], limits(min_length=1), ONE_OR_MORE] | None = None,
    match: Literal["any", "all"] = "any",
    case_sensitive: bool = False,
    negate: bool = False,
) -> Score:
    """For a fact or a phrase that a longer answer must hold, or must not."""
    wanted = value or context.labels
    if not wanted:
        return Score(0, reason="there is no label to look for")
    text = _normal(context.text, case_sensitive)
    holds = operator.contains if value else stands_whole
    found = [item for item in wanted if holds(text, _normal(item, case_sensitive))]
    if match == "any":
        return _search_score(context, found[0] if found else None, any_of(wanted), negate)
    lacking = first_few(quote(item) for item in wanted if item not in found)
    read = f"read {quote(context.text)}, which {f'lacks {lacking}' if lacking else 'has them all'}"
    reason = f"{read}, wanted {'not ' if negate else ''}all of {first_few(map(quote, wanted))}"
    return Score(bool(lacking) == negate, reason=reason)


def regex(context: Context, *, pattern: AnswerRegex, negate: bool = False) -> Score:
    """For a form that the answer must have somewhere, such as a citation, or must not."""
    found = search(pattern, context.text)
    return _search_score(context, found, f"a match of {pattern.pattern}", negate)


def length(
    context: Context,
    *,
    min_words: Count = 0,
    max_words: Count | None = None,
    max_characters: Count | None = None,
) -> Score:
    """Words are what white space separates."""
    words, characters = len(context.text.split()), len(context.text.strip())
    bounds = {}
    if min_words:
        bounds[f"at least {count(min_words, 'word')}"] = words >= min_words
    if max_words is not None:
        bounds[f"at most {count(max_words, 'word')}"] = words <= max_words
    if max_characters is not None:
        bounds[f"at most {count(max_characters, 'character')}"] = characters <= max_characters
    read = f"{count(words, 'word')} and {count(characters, 'character')}"
    return Score(all(bounds.values()), reason=f"read {read}, wanted {' and '.join(bounds)}")


def f1(context: Context) -> Score:
    """SQuAD 1.1's token F1, which gives a short answer credit for the words that it shares."""
    tokens, labels = _tokens(context.text), context.labels
    if not labels:  # in SQuAD 2.0, a question that has no answer
        return Score(not tokens, reason=f"read {quote(context.text)}, wanted no answer")
    value = max(_overlap(tokens, _tokens(label)) for label in set(labels))
    reason = f"read {quote(context.text)}, wanted {any_of(labels)}"
    return Score(value, reason=reason if tokens else f"{reason}; it has no word that F1 counts")


def short_answer_needs(**keys: object) -> Needs:
    return Needs(label=True, instructions="Reply with the answer alone, with no explanation.")


def f1_needs() -> Needs:
    return replace(short_answer_needs(), takes_empty_label=True)


def contains_needs(*, value: list[str] | None, **keys: object) -> Needs:
    def fill(cells: Cells) -> Json:
        texts = (text for template in value or () for text in filled_texts(template, cells))
        return {"value": list(map(not_about_thinking, texts))}

    return Needs(label=value is None, templates=value or (), fill=fill)


def regex_needs(*, pattern: re.Pattern[str], negate: bool) -> Needs:
    def fill(cells: Cells) -> Json:
        return {"pattern": not_about_thinking(filled_pattern(pattern, cells))}

    return Needs(templates=[pattern.pattern], fill=fill)


def length_needs(*, min_words: int, max_words: int | None, max_characters: int | None) -> Needs:
    if not min_words and max_words is None and max_characters is None:
        raise BadValue("It has no bound. Give `min_words`, `max_words` or `max_characters`.")
    if max_words is not None and min_words > max_words:
        raise BadValue("`min_words` is above `max_words`, so nothing can pass.", "min_words")
    if max_characters is not None and 2 * min_words - 1 > max_characters:  # as in `a b c`
        raise BadValue(
            "`min_words` do not fit in `max_characters`, so nothing can pass.", "min_words"
        )
    return Needs()


def _normal(text: str, case_sensitive: bool) -> str:
    return composed(text) if case_sensitive else composed(text).casefold()


def _search_score(context: Context, found: str | None, wanted: str, negate: bool) -> Score:
    read = f"read {quote(context.text)}" if found is None else f"found {quote(found)}"
    reason = f"{read}, wanted text {'without' if negate else 'with'} {wanted}"
    return Score((found is None) == negate, reason=reason)


def _tokens(text: str) -> Counter[str]:
    return Counter(_ARTICLES.sub(" ", _PUNCTUATION.sub("", text.lower())).split())


def _overlap(answer: Counter[str], label: Counter[str]) -> float:
    shared = sum(min(times, answer[token]) for token, times in label.items())
    return 2 * shared / (answer.total() + label.total()) if shared else 0.0
