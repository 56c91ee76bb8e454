"""Whether the words around a label take it back: hedges, denials, conditions and hearsay."""

import re
from collections.abc import Iterator

from pytest_arena.scorers.replies.labels import DECORATION, PHRASE_END, Labels, Mention

#: How many characters to either side of a label can bear on it.
REACH = 160

#: A pattern for the adverbs that leave "is" as firm as it was.
ADVERB = r"(?:[ ](?:clearly|definitely|therefore|thus|indeed|actually|still|then|most[ ]likely))?"
SENTENCE_BREAK = re.compile(r"[.!?][*\"')]{0,3} |\n")
NUMBERED_ITEM = re.compile(r"(?<![^\n])\d+[.)] \S")
DOUBT = re.compile(
    r"\b(?:not|no(?! doubt)|never|neither|nor|nothing|cannot|hardly|unlikely|(?<!no )doubt\w*"
    r"|unsure|unclear|if|unless|whether|suppos\w+|assum\w+|maybe|perhaps|possibly|might|may|could"
    r"|either|wrong|tempt\w+|initially|at first|thought)\b|n't\b|\?",
    re.I,
)
#: Where a model turns on what it has said.
CORRECTION = re.compile(
    r"(?:(?<![^\n])|(?<=[.!?,—-] )|(?<=[(*—]))"
    r"(?:(?:but |oh,? |no,? )?wait(?=[,.!:—]| -| no\b| let\b)|actually|hmm+|oops|sorry|I mean"
    r"|correction|scratch that|(?:up)?on (?:\w+ )?(?:reflection|thoughts?|review|inspection))\b"
    r"|\b(?:let(?: me|'s) (?:re-?(?:c|do|read|e|think|vis)|double.check|check)"
    r"|re-?(?:check|read|calculat)ing|I (?:was wrong|made an? (?:mistake|error)|misread))",
    re.I,
)
#: Where it withdraws an answer, whether or not another follows.
RETRACTION = re.compile(
    r"\b(?:wait|no|actually|hmm)\W{1,3}(?:that|this)(?:'s| is| was) "
    r"(?:wrong|incorrect|not (?:right|correct)|an? (?:mistake|error))\b"
    r"|\bwait\W{1,3}(?:no\b(?! \w)|(?:it|the answer)(?:'s| is) not\b)"
    r"|\b(?:scratch that|I was wrong|I take (?:that|it) back)\b",
    re.I,
)


def sentence_before(text: str, position: int) -> str:
    """The sentence so far, or its last `REACH` characters."""
    return SENTENCE_BREAK.split(text[max(0, position - REACH) : position])[-1]


_CLAUSE_BREAK = re.compile(r"[,;:—]| - |\b(?:so|therefore|thus|hence|but|and|then|because)\b", re.I)
_HEARSAY = re.compile(
    r"\b(?:says|said|claim(?:s|ed|ing)?|writes|wrote|pleads|insists|asserts|argues|ends with"
    r"|(?:some|others|many|people) (?:\w+ )?(?:say|think|argue|believe))"
    r"(?: that)?[ :,\"'`*]*(?:(?:the|its|my) )?(?:\w+ )?$",
    re.I,
)


def is_asserted(lead: str) -> bool:
    """Whether what follows these words is the model's claim: "If the answer is A" is none."""
    return not (DOUBT.search(_CLAUSE_BREAK.split(lead)[-1]) or _HEARSAY.search(lead))


_TAKEN_BACK = re.compile(
    rf"{DECORATION}(?:\?|,? ?(?:if|only if|unless)\b|,? ?(?:maybe|perhaps)(?:[.)]|$)"
    r"|(?:is|was|seems|would be) ?(?:not|n't|wrong|worse|incorrect|unlikely|ruled out)\b)",
    re.I,
)
_OR = re.compile(rf"{DECORATION},?{DECORATION}or\b", re.I)
_OUT_OF = re.compile(rf"{DECORATION}out of")


def is_hedged(text: str, mention: Mention, labels: Labels) -> bool:
    """Whether what follows the label questions it, or offers another beside it."""
    if _TAKEN_BACK.match(text, mention.end):
        return True
    if either := _OR.match(text, mention.end):
        other = labels.named_at(text, either.end())
        return not other or other.label != mention.label
    if scale := _OUT_OF.match(text, mention.end):  # 4 out of 10 is no grade from 1 to 5
        return mention.kind == "number" and not labels.at(text, scale.end())
    return _is_one_of_several(text, mention, labels) or _has_alternative(text, mention, labels)


_JOINT = re.compile(
    rf" \w+ly\b|(?:{DECORATION}(?:[,;/|&+]|-(?=[ (])|(?:and|or|but|to|vs|also|then)\b)){{0,3}}",
    re.I,
)


def _is_one_of_several(text: str, mention: Mention, labels: Labels) -> bool:
    """As in "A, B", "4 to 5" or "almost entirely correct", but not "A, and B is wrong"."""
    joint = _JOINT.match(text, mention.end)
    other = joint and labels.named_at(text, joint.end())
    if not other or other.label == mention.label:
        return False
    return bool(PHRASE_END.match(text, other.end) or labels.at(text, other.end))


_INSTEAD = re.compile(
    r"\b(?:or|and(?= \()|maybe|perhaps|possibly|(?:could|might|may)(?: also)? be)\b", re.I
)
_BESIDES = re.compile(r"\b(?:but|though|although|however|and)\b,?", re.I)
_AS_WELL = re.compile(rf"{DECORATION}(?:is|could|might|may|would) (?:also|equally)\b", re.I)
_SENTENCE_END = re.compile(r"[.!?](?= (?!Or |Maybe |Perhaps ))|\n")


def _has_alternative(text: str, mention: Mention, labels: Labels) -> bool:
    """As in "A (Paris), or perhaps B" and "A, but B is also right"."""
    rest = _SENTENCE_END.split(text[mention.end : mention.end + REACH], maxsplit=1)[0]

    def others_after(word: re.Pattern[str]) -> Iterator[Mention]:
        found = (labels.named_at(rest, match.end()) for match in word.finditer(rest))
        return (other for other in found if other and other.label != mention.label)

    return any(other.kind != "text" for other in others_after(_INSTEAD)) or any(
        _AS_WELL.match(rest, other.end) for other in others_after(_BESIDES)
    )


_BULLET = re.compile(r" ?(?:[-•]|#{1,6})? ?")
_END_OF_HEAD = re.compile(r"[*_\]]{0,3}(?:[.:)]| [-—]|\n|$)")


def item_at(text: str, position: int, labels: Labels) -> Mention | None:
    """The label that heads an item of a list, as in "B. Paris" or "**Model B**: exact"."""
    bullet = _BULLET.match(text, position)
    found = labels.named_at(text, bullet.end() if bullet else position)
    if not found:
        return None
    head_end = found.start + 1 if found.kind == "letter" else found.end
    return found if _END_OF_HEAD.match(text, head_end) else None
