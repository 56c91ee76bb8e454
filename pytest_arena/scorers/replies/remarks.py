"""Statements that give a label without announcing it. Each form is a function."""

import re
from collections.abc import Iterator

from pytest_arena.scorers.replies.hedges import (
    ADVERB,
    CORRECTION,
    DOUBT,
    NUMBERED_ITEM,
    REACH,
    SENTENCE_BREAK,
    is_asserted,
    is_hedged,
    item_at,
    sentence_before,
)
from pytest_arena.scorers.replies.labels import LINE_END, PHRASE_END, Labels, Mention
from pytest_arena.scorers.replies.statements import Force, Statement, cues


def remarks(text: str, labels: Labels) -> Iterator[Statement]:
    for form in (_opening, _praise, _correction, _last_sentence, _last_line):
        yield from form(text, labels)


_BOLD = re.compile(r"\*\*[^*\n]{1,160}\*\*(?!:)")


def emphases(text: str, labels: Labels) -> Iterator[Statement]:
    """Labels in bold. These count only in a reply that makes no other statement."""
    for bold in cues(_BOLD, text):
        if labels.alone(bold[0]) and (mention := labels.named_at(text, bold.start())):
            lead = sentence_before(text, bold.start())
            if DOUBT.search(lead) or not is_asserted(lead) or lead.endswith(("than ", "out ")):
                mention = mention._replace(label=None)
            yield Statement.of(text, labels, bold.start(), mention, Force.REMARK)


_REPLY_WORD = re.compile(r"yes|no|true|false|(?:in)?correct|pass|fail", re.I)
_PAUSE = re.compile(
    r"[*_\"')\]]{0,4}(?:[.!]|(?<=\)) [^a-z]| ?[-—] | ?—|,? (?:because|since|as)\b| ?\n)"
)
# Only after a word such as "yes": "A:" may be the reply to a "Q:".
_COMMA = re.compile(r"\*{0,2}[,;:]")
_ROMAN_LIST = re.compile(r"\W?I[.)] .*?\bII[.)]", re.I | re.S)


def _opening(text: str, labels: Labels) -> Iterator[Statement]:
    """As in "Yes, the two agree.", unless it is the first of several headings."""
    mention = labels.named_at(text, 0)
    if not mention or NUMBERED_ITEM.match(text) or _ROMAN_LIST.match(text):
        return
    is_reply = _REPLY_WORD.fullmatch(text, mention.start, mention.end)
    pauses = _PAUSE.match(text, mention.end) or (is_reply and _COMMA.match(text, mention.end))
    if not (pauses or _copies_an_option(text, mention, labels)):
        return
    # A grade on a line of its own may have numbered reasons below it.
    is_grade = mention.kind == "number" and LINE_END.match(text, mention.end)
    starts = (gap.end() for gap in cues(SENTENCE_BREAK, text) if gap.end() > mention.end)
    items = (item_at(text, start, labels) for start in starts)
    if is_grade or all(item.label == mention.label for item in items if item):
        yield Statement.of(text, labels, 0, mention, Force.SENTENCE if is_reply else Force.REMARK)


_LETTERED = re.compile(
    r"[ *_#]{0,6}(?:Option )?[(\[]?[A-Z](?:[)\]]|(?<!A):|\*\*| (?=\())[*_]{0,2} ?(.{1,160})$", re.M
)
_COMMENT = re.compile(r"\W*(?:is|was|seems|sounds|looks|would|can|says)\b|.*[.!] \w", re.I)


def _copies_an_option(text: str, letter: Mention, labels: Labels) -> bool:
    """Whether the first line is like "(C) iron", and not a remark on that option."""
    if letter.kind != "letter" or not (line := _LETTERED.match(text)):
        return False
    has_doubt = DOUBT.search(line[1]) or _RESERVATION.search(line[1]) or _COMMENT.match(line[1])
    return not has_doubt and all(other.label == letter.label for other in labels.within(line[1]))


_PRAISE = re.compile(
    rf" (?:wins|is{ADVERB} (?:the |an? |my )?(?:slightly |much )?"
    r"(?:better|best|right|correct|stronger|winner|answer|preferred))\b"
    r"(?! (?:in|at|on|if|only|when|known)\b|\?)",
    re.I,
)
_CONCESSION = re.compile(r"\b(?:while|although|though|when)\b[^,]*$", re.I)
_BEFORE_LETTER = re.compile(  # and so not "Vitamin C"
    r"(?:^|\W\W|[(*]|\b(?:option|choice|answer|response|assistant|model|output"
    r"|that|think|believe|so|thus|therefore|only|and|but|or) )$",
    re.I,
)
_CONCLUSION = re.compile(r"\W*(?:therefore|thus|hence|so|overall|in conclusion)\b", re.I)


def _praise(text: str, labels: Labels) -> Iterator[Statement]:
    """As in "B is better", which "Therefore" makes a conclusion."""
    for cue in cues(_PRAISE, text):
        sentence = sentence_before(text, cue.start())
        mentions = list(labels.within(sentence))
        if not mentions or not LINE_END.match(sentence, mentions[-1].end):
            continue
        subject = mentions.pop()
        lead = sentence[: subject.start]
        # "Step 2 is correct" gives no grade.
        if subject.kind == "number" or not is_asserted(lead) or _CONCESSION.search(lead):
            continue
        if subject.kind == "letter" and not _BEFORE_LETTER.search(lead):
            continue
        is_shared = mentions and is_hedged(sentence, mentions[-1], labels)
        yield Statement(
            start=cue.start() - len(sentence) + subject.start,
            end=cue.end(),
            label=None if is_shared else subject.label,
            force=Force.SENTENCE if _CONCLUSION.match(lead) else Force.REMARK,
            by_text=subject.kind == "text",
        )


_FILLER = re.compile(r"(?:[ ,.:!—-]{1,4}(?:no(?=[,.] \w)|wait|actually|it's|it is))*[,.:!—-]*")


def _correction(text: str, labels: Labels) -> Iterator[Statement]:
    """As in "Wait, no, it's B"."""
    for cue in cues(CORRECTION, text):
        filler = _FILLER.match(text, cue.end(), cue.end() + REACH)
        mention = filler and labels.named_at(text, filler.end())
        if mention and PHRASE_END.match(text, mention.end):
            yield Statement.of(text, labels, cue.end(), mention, Force.REMARK)


_COPULA = re.compile(r"(?:\b(?:is|be|as|say|go with)|\bit's)\b:?", re.I)
_ARTICLE = re.compile(r" (?:an?|the)\b(?= )")
_RESERVATION = re.compile(
    r"\b(?:but|however|although|though|than|worse|least|except|incorrect)\b", re.I
)
_THE_WHOLE = re.compile(r"(?:^|, |\b(?:so|but|thus|think) )(?:it|this)? ?$", re.I)


def _last_sentence(text: str, labels: Labels) -> Iterator[Statement]:
    """As in "This is spam.", with no reservation and no other label."""
    sentence = sentence_before(text, len(text))
    offset = len(text) - len(sentence)
    mentions = list(labels.within(sentence))
    if len(sentence) == REACH or len({mention.label for mention in mentions}) != 1:
        return
    mention = mentions[-1]
    lead, rest = sentence[: mention.start], sentence[mention.end :]
    claim = lead.rpartition(", but ")[2] + rest
    if DOUBT.search(claim) or _RESERVATION.search(claim) or not is_asserted(lead):
        return
    for verb in _COPULA.finditer(lead):
        if labels.named_at(sentence, (_ARTICLE.match(lead, verb.end()) or verb).end()) != mention:
            continue
        # After other sentences, "The first step is correct." is no verdict on the whole.
        is_option = mention.kind == "letter" and lead.endswith(("(", "*", "option "))
        is_verdict = is_option or _THE_WHOLE.search(lead[: verb.start()])
        if not offset or (is_verdict and LINE_END.match(rest)):
            mention = mention._replace(start=offset + mention.start, end=offset + mention.end)
            yield Statement.of(text, labels, offset + verb.start(), mention, Force.REMARK)
            return


def _last_line(text: str, labels: Labels) -> Iterator[Statement]:
    """A last line that is a label and nothing else, unless it ends a list."""
    before, newline, line = text.removesuffix("\n```").rpartition("\n")
    if not (mention := labels.alone(line)):
        return
    above = before.rpartition("\n")[2]
    item = item_at(above, 0, labels)
    if item and item.label != mention.label and (item.kind != "word" or labels.alone(above)):
        return
    lead = before.rstrip()
    if not lead.endswith(":") or is_asserted(sentence_before(lead, len(lead) - 1)):
        start, by_text = len(before + newline), mention.kind == "text"
        force = Force.REMARK if by_text else Force.FIELD
        yield Statement(start, start + len(line), mention.label, force, by_text=by_text)
