"""Recognising a label at a place in a reply, however it is decorated."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from string import ascii_letters, ascii_uppercase
from typing import Literal, NamedTuple

from pytest_arena.scorers.replies.spelling import plain

#: Markdown, LaTeX, quotes and brackets. Repeats are bounded, so that reading takes linear time.
DECORATION = r"""[ *_`"'$\\(){}\[\]]{0,24}+"""
_CONNECTIVES = "because|since|as|which|and|or|but|with|for|given|due|based|rather|so|here|though"
#: What follows a label that is complete in itself.
PHRASE_END = re.compile(rf"{DECORATION}(?:$|[\n.,;:!?<|—]|- |(?:{_CONNECTIVES})\b)", re.I)
LINE_END = re.compile(rf"{DECORATION}[.!]?{DECORATION}(?:\n|$)")

# Text is compared token by token, so that no label is found within a longer word or number.
_TOKEN = re.compile(
    rf"""{DECORATION}(
        [-+.]?\d{{1,99}}(?:[.,/:]\d{{1,99}}){{0,9}}(?![^\W_])  # -4, 4.5, 4/5, 1,000
        | [^\W_]{{1,99}}(?:[-'][^\W_]{{1,99}}){{0,9}}          # non-spam, I'm
          (?:[-+\#]{{1,2}}(?![\w-]))?                          # C++, A-
        | \S
    )""",
    re.X,
)
_ZERO_FRACTION = re.compile(r"(?<=\d)\.0+$")
#: For each kind of label, what makes it the start of something else, as in A = 5 or 4 million.
_GOES_ON = {
    "word": re.compile(r'_[^\W_]|" ?:'),
    "letter": re.compile(r"[_(*][^\W_]|\^| ?[=+×] ?\w| \* |\.[a-zA-Z]\.|,? (?:and )?I[IV]"),  # noqa: RUF001
    "number": re.compile(
        r" ?(?:[-+*/×=] ?\d|[%^]|\\[a-z]|(?:hundred|thousand|[mb]illion|percent|times)\b)"  # noqa: RUF001
    ),
}
# These are labels only where prose could not have put them: "a bit", "I think", "no idea".
_COMMON_WORDS = {"a", "i", "no", "almost", "none"}
_NEXT_WORD = re.compile(
    rf" (?!(?:{_CONNECTIVES}|in|at|on|by|from|is|was|seems|wins|it|the|this|that)\b)[*_$]{{0,3}}\w"
)
_LETTER_TO_TEXT = re.compile(r"[*_$\\)}\]]{0,8}(?:[.:,]| ?[-—=] )?")
# "(a) 3 volts" answers the first part of a question.
_PART = re.compile(rf"[a-z]\) (?!(?:{_CONNECTIVES}|is)\b)\w")
_TEXT_END = re.compile(
    rf"{DECORATION}(?:$|[\n.;!?<—]|,? ?(?:{_CONNECTIVES})\b(?! \d))|[*_$}})]{{0,4}} \(", re.I
)
_OPTION = re.compile(rf"{DECORATION}(?:option|choice|letter|answer) ", re.I)

Kind = Literal["word", "letter", "number", "text"]


class Mention(NamedTuple):
    #: The label's index, or None if the words fit more than one.
    label: int | None
    start: int
    end: int
    #: `text` is an option named by its text alone.
    kind: Kind


@dataclass(slots=True)
class _Node:
    """A trie of the labels' tokens."""

    children: dict[str, "_Node"] = field(default_factory=dict)
    labels: list[int] = field(default_factory=list)


class Labels:
    """Words, phrases, letters or numbers, of which a reply is to name one."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._tokens = [[token[1] for token in _tokens(plain(label), 0)] for label in labels]
        self.are_numbers = all(_kind(label) == "number" for label in labels)
        self._root = _Node()
        for index, tokens in enumerate(self._tokens):
            node = self._root
            for token in tokens:
                node = node.children.setdefault(_key(token), _Node())
            node.labels.append(index)

    def at(self, text: str, position: int) -> Mention | None:
        """The label that starts here, after any decoration."""
        fits, tokens = self.longest(text, position)
        if not fits:
            return None
        start, end = tokens[0].start(1), tokens[-1].end()
        kind = _kind(text[start:end])
        if _is_part_of_more(text, start, end, kind):
            return None
        if len(fits) > 1:  # case counts only where it tells labels apart
            fits = [i for i in fits if self._tokens[i] == [token[1] for token in tokens]]
        return Mention(fits[0] if len(fits) == 1 else None, start, end, kind)

    def longest(self, text: str, position: int) -> tuple[list[int], list[re.Match[str]]]:
        """The labels that fit the most tokens from here on, and those tokens."""
        node, fits, length = self._root, [], 0
        tokens: list[re.Match[str]] = []
        for token in _tokens(text, position):
            if (child := node.children.get(_key(token[1]))) is None:
                break
            node = child
            tokens.append(token)
            if node.labels:
                fits, length = node.labels, len(tokens)
        return fits, tokens[:length]

    def named_at(self, text: str, position: int) -> Mention | None:
        """As `at`, but "option B" is B too."""
        if found := self.at(text, position):
            return found
        option = _OPTION.match(text, position)
        found = self.at(text, option.end()) if option else None
        return found if found and found.kind == "letter" else None

    def alone(self, line: str) -> Mention | None:
        """The label, if the line holds nothing else."""
        line = line.strip().removeprefix("# ")
        found = self.named_at(line, 0)
        rest = found and LINE_END.match(line, found.end)
        return found if rest and rest.end() == len(line) else None

    def within(self, text: str) -> Iterator[Mention]:
        """Every label in a short text."""
        position = 0
        while token := _TOKEN.search(text, position):
            if found := self.at(text, token.start()):
                yield found
            position = found.end if found else token.end()


class Options(Labels):
    """Options of a multiple-choice question, named by letter, by text or by both."""

    def __init__(self, options: Sequence[str]) -> None:
        super().__init__(ascii_uppercase[: len(options)])
        self._texts = Labels(options)

    def at(self, text: str, position: int) -> Mention | None:
        letter = super().at(text, position)
        fits, tokens = self._texts.longest(text, position)
        # "B cells" may be an option's text, but "(B) cells" starts with a letter.
        if letter and (len(tokens) < 2 or text[letter.end] in ")]*"):
            return self._with_its_text(letter, text)
        if not fits or not _TEXT_END.match(text, tokens[-1].end()):
            return letter and self._with_its_text(letter, text)
        label = fits[0] if len(fits) == 1 else None
        return Mention(label, tokens[0].start(1), tokens[-1].end(), "text")

    def _with_its_text(self, letter: Mention, text: str) -> Mention | None:
        gap = _LETTER_TO_TEXT.match(text, letter.end)
        fits, tokens = self._texts.longest(text, gap.end() if gap else letter.end)
        if fits and _TEXT_END.match(text, tokens[-1].end()):
            label = letter.label if letter.label in fits else None
            return letter._replace(label=label, end=tokens[-1].end())
        return None if _PART.match(text, letter.start) and letter.label not in fits else letter


def _tokens(text: str, position: int) -> Iterator[re.Match[str]]:
    while token := _TOKEN.match(text, position):
        yield token
        position = token.end()


def _key(token: str) -> str:
    return _ZERO_FRACTION.sub("", token) if "." in token else token.casefold()


def _kind(spelling: str) -> Kind:
    if len(spelling) == 1 and spelling in ascii_letters:
        return "letter"
    return "number" if spelling.lstrip("-+").replace(".", "").isdigit() else "word"


def _is_part_of_more(text: str, start: int, end: int, kind: Kind) -> bool:
    """Whether what looks like a label only begins a formula, a longer word or a phrase."""
    spelling = text[start:end]
    is_common = spelling.lower() in _COMMON_WORDS or (kind == "letter" and spelling.islower())
    return bool(
        _GOES_ON[kind].match(text, end)
        or (is_common and _NEXT_WORD.match(text, end))
        or unicodedata.category(text[end : end + 1] or " ").startswith("M")
    )
