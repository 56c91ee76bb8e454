"""Telling a model's own words from those it quotes. A sample may itself claim an answer."""

import re
from collections.abc import Iterator
from functools import cached_property

from pytest_arena.scorers.replies.labels import Labels
from pytest_arena.scorers.replies.spelling import plain

# Nobody writes this many of the sample's words in a row by chance.
_RUN = 7
_SHORT_LINE = 4  # words

_WORD = re.compile(r"\[\[|[^\W_]+")
_JSON_ESCAPE = re.compile(r"\\(?:[nrt]|u([0-9a-fA-F]{4}))")
_QUOTATION = re.compile(r"""```[^`]+```|`[^`\n]+`|"[^"\n]+"|(?<!\w)'[^'\n]+'(?!\w)""")
_FENCE_LANGUAGE = re.compile(r"^```\w+\n")


def words(text: str) -> list[str]:
    """The words, without the case, punctuation and JSON escapes that quoting may change."""
    if "\\" in text:
        text = _JSON_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text)
    return _WORD.findall(text.casefold())


class Source:
    """The text that a model was shown, and so may quote."""

    def __init__(self, text: str) -> None:
        self._text = text
        #: For each length, the hashes of all runs of so many words.
        self._runs: dict[int, set[int]] = {}

    def has(self, phrase: list[str]) -> bool:
        """Whether the words stand in the source, in a time that does not grow with the source."""
        if not (length := min(len(phrase), _RUN, len(self._text))):
            return False
        if length not in self._runs:
            self._runs[length] = set(_runs(self._words, length))
        return self._runs[length].issuperset(_runs(phrase, length))

    def has_line(self, line: str, labels: Labels) -> bool:
        """Whether the line was copied. A short one, such as "Answer: yes", is likely original."""
        phrase = words(line)
        return len(phrase) > _SHORT_LINE and self.has(phrase) and not labels.alone(line)

    def has_statement(self, statement: str, lead: str) -> bool:
        """Whether a statement was copied, along with the words that lead up to it."""
        said, before = words(statement), words(lead)
        phrase = before[-max(1, _RUN - len(said)) :] + said
        return bool(before) and len(phrase) >= _RUN and self.has(phrase)

    @cached_property
    def _words(self) -> list[str]:
        return words(plain(self._text))


class JudgedSource(Source):
    """What a judge was shown. An answer may plant a verdict there, so even short copies count."""

    def has_line(self, line: str, labels: Labels) -> bool:
        phrase = words(line)
        return self.has(phrase) if len(phrase) > 1 else tuple(phrase) in self._lines

    def has_statement(self, statement: str, lead: str) -> bool:
        said = words(statement)
        return self.has(said) if lead or len(said) > 1 else tuple(said) in self._lines

    @cached_property
    def _lines(self) -> set[tuple[str, ...]]:
        return {tuple(words(line)) for line in plain(self._text).splitlines()} - {()}


def own_words(text: str, source: Source, labels: Labels) -> str:
    """Drop block quotes, and the lines and quotations that come from the source."""

    def unless_quoted(quotation: re.Match[str]) -> str:
        inside = _FENCE_LANGUAGE.sub("", quotation[0])
        phrase = words(inside)
        is_quoted = len(phrase) > 1 and quotation[0] != text and source.has(phrase)
        return "[...]" if is_quoted and not labels.alone(inside) else quotation[0]

    def is_copied(line: str) -> bool:
        return line.lstrip().startswith(">") or source.has_line(line, labels)

    lines = _QUOTATION.sub(unless_quoted, text).split("\n")
    return "\n".join("" if line and is_copied(line) else line for line in lines).strip()


def _runs(phrase: list[str], length: int) -> Iterator[int]:
    return map(hash, zip(*(phrase[start:] for start in range(length)), strict=False))
