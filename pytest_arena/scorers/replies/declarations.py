r"""Statements that announce an answer: "Grade: B", "The answer is B", "\boxed{B}", "I pick B"."""

import re
from collections.abc import Iterator

from pytest_arena.scorers.replies.hedges import (
    ADVERB,
    NUMBERED_ITEM,
    REACH,
    is_asserted,
    item_at,
    sentence_before,
)
from pytest_arena.scorers.replies.labels import DECORATION, Labels, Mention
from pytest_arena.scorers.replies.statements import Force, Statement, cues

#: Nouns for what a judge gives. Beside one of them, "the answer" is the one being judged.
VERDICT_KEYS = ("verdict", "grade", "score", "rating", "judgment", "judgement", "winner")
# In a sentence, these are more often about the subject than about the answer.
_FIELD_KEYS = ("class", "conclusion", "result")
KEYS = (
    *VERDICT_KEYS,
    *_FIELD_KEYS,
    *("answer", "choice", "option", "label", "decision", "response", "prediction", "action"),
    *("classification", "category", "sentiment", "recommendation"),
    *("antwort", "réponse", "respuesta", "resposta", "risposta", "ответ", "答案", "答え", "정답"),
)
_DECLARATION = re.compile(
    rf"""(?<![a-z]) (?P<key>{"|".join(KEYS)}) [ *_"']{{0,4}}
    (?:
        (?P<field> [:=>] | -> | [-—][ ] | [是为]:? | (?=\n) )      # a field, a tag or a heading
        | (?: (?:to|for)[ ](?:the|this|your)[ ]\w{{1,20}}[ ] | here[ ] )?
          (?: is | remains | (?:would|should|must|will)[ ]be )\b {ADVERB} [ *]{{0,3}} :?
    )
    (?:[ ]?\.\.\.)? [ *_]{{0,4}}
    (?: \n[\n ]{{0,3}} (?: ```\w{{0,9}}\n | (?:\$\$|\\\[)\n | -[ ] )? )?  # on a line of its own""",
    re.I | re.X,
)
_BOX = re.compile(r"\\(?:boxed|fbox)|<\|begin_of_box\|>|\[(?=\[[^\[\],]{1,80}\]\])")
_CHOICE = re.compile(
    r"\bI(?:'d|'ll| would| will)? (?:choose|pick|prefer|select|go with|vote for"
    r"|(?:classify|label|rate|grade|mark) (?:it|this)(?: \w{1,20})? as(?: an?(?= \w\w|\d))?):?",
    re.I,
)


def declarations(text: str, labels: Labels) -> Iterator[Statement]:
    for cue in cues(_DECLARATION, text):
        lead, key = sentence_before(text, cue.start()), cue["key"].lower()
        mention = labels.named_at(text, cue.end())
        if not mention:
            if _is_refusal(cue, lead, labels):
                yield Statement(cue.start(), cue.end(), None, Force.REFUSAL, key)
        elif (force := _force(cue, lead, mention)) and not _starts_list(text, mention, labels):
            # "Answer: B" and "my answer" get no key, lest they be taken for a graded answer.
            is_own = key == "answer" and (cue["field"] is not None or _MINE.search(lead))
            yield Statement.of(text, labels, cue.start(), mention, force, "" if is_own else key)

    for pattern, force, key in ((_BOX, Force.FIELD, "answer"), (_CHOICE, Force.SENTENCE, "")):
        for cue in cues(pattern, text):
            mention = labels.named_at(text, cue.end())
            if mention and is_asserted(sentence_before(text, cue.start())):
                yield Statement.of(text, labels, cue.start(), mention, force, key)


# What stands just before the key.
_HEADING = re.compile(r"[ #*_]*(?:final |correct )?", re.I)
_FINAL = re.compile(r"(?<![a-z])(?:final|overall|最终)[ _]?$", re.I)
_MINE = re.compile(r"\bmy (?:final )?$", re.I)
_NOT_MINE = re.compile(
    r"(?:\w's|\b(?:their|his|her|its|an?|one|another|other|each|every|this|wrong|incorrect"
    r"|worst|tempting|common|possible|alternative|draft|initial|first|previous|last|original"
    r"|reference|expected|student|candidate|confidence|second|next(?= best)))"
    r"[ _](?:final[ _]|best )?$",
    re.I,
)
_APPRAISAL = re.compile(r"(?:in)?(?:correct|valid|accurate|complete)|right|wrong|partial", re.I)
_BUT = re.compile(r"[^.\n]{0,160}(?:\.\s{1,2})?\b(?:but|however|yet|(?:al)?though)\b", re.I)


def _force(cue: re.Match[str], lead: str, mention: Mention) -> Force | None:
    """How firmly a declaration gives its label. None if it is not the model's answer at all."""
    text, key = cue.string, cue["key"].lower()
    is_field, is_final = cue["field"] is not None, bool(_FINAL.search(lead))
    is_stray_noun = lead.endswith("</") or (cue["field"] == "" and not _HEADING.fullmatch(lead))
    if is_stray_noun or not is_asserted(lead) or (key in _FIELD_KEYS and not is_field):
        return None
    is_appraisal = (
        key in ("answer", "response", "option", "choice")
        and _APPRAISAL.fullmatch(text, mention.start, mention.end)
        and not _MINE.search(lead)
    )
    if is_appraisal and not is_field:
        # A grader says "The final answer is correct" of work that it goes on to fail.
        return None if is_final or _BUT.match(text, mention.end) else Force.REMARK
    if _NOT_MINE.search(lead):
        return None
    if lead.lower().endswith("closest "):
        return None if _BUT.match(text, mention.end) and key != "answer" else Force.REMARK
    if is_final and not is_appraisal:
        return Force.FINAL
    if "would" in cue[0]:  # often of what is not so: "with a proof, the grade would be correct"
        return Force.REMARK
    return Force.FIELD if is_field else Force.SENTENCE


_REFUSAL = re.compile(
    rf"{DECORATION}(?:none|neither|unknown|unclear|cannot|I don't"
    r"|not (?:\w+ly )?(?:listed|among|one of|sure|\w+able))\b",
    re.I,
)
_NUMBER = re.compile(rf"{DECORATION}-?\d")


def _is_refusal(cue: re.Match[str], lead: str, labels: Labels) -> bool:
    """As in "Answer: none of these", or "Final grade: 4.5" where grades are whole."""
    if cue["key"].lower() not in ("answer", *VERDICT_KEYS) or _NOT_MINE.search(lead):
        return False
    if labels.are_numbers and _FINAL.search(lead) and _NUMBER.match(cue.string, cue.end()):
        return True
    return bool(_REFUSAL.match(cue.string, cue.end()))


def _starts_list(text: str, mention: Mention, labels: Labels) -> bool:
    """Whether the label only heads the first of several steps, or of several options."""
    if NUMBERED_ITEM.match(text, mention.start):
        return True
    if sentence_before(text, mention.start).strip("-*( "):
        return False
    line_end = text.find("\n", mention.end, mention.end + REACH)
    item = item_at(text, line_end + 1, labels) if line_end > 0 else None
    return bool(item and item.label != mention.label)
