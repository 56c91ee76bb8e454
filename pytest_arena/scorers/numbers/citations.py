"""Dropping the marks, addresses and lists by which a reply names its sources."""

import re

_SOURCE = r"(?:sources?|references?|refs?|citations?|cite|doc(?:ument)?s?|footnotes?)"
_LIST = re.compile(
    rf"(?<=\n)[ #*_]{{0,8}}{_SOURCE}[*_]{{0,2}}(?::[*_]{{0,2}}|[ ]?\r?$)"  # the heading, then
    r".*+(?:\s*\n[ ]*+(?:[-*•\[]|\d++[.)] ).*+)*+"  # the items below it
    r"|(?<=\n)\[\^?\d{1,3}\]:?[ ]\S.*+",  # or an item that has no heading
    re.I | re.M,
)
_MARK = re.compile(
    rf"""(?P<answer>
        (?: \A | (?<!sources)(?<!source): | = | \b(?:is|are) | \bin(?=[ ]\[[^\]]{{1,20}},) )
        [ *]{{0,3}} \[\[? [-\d., ]{{1,40}} \]\]? (?!\() )       # "The answer is [42]"
    | \[\[\d{{1,3}}\]\] (?=\()
    | (?<![\[\\]) \[ \^? \d{{1,3}} (?:[ ]?[-\u2013,;][ ]?\d{{1,3}}){{0,20}} \] (?!\{{)
    | \[ (?: {_SOURCE} | web | page | pp? ) (?![a-z]) [^\[\]\n]{{1,80}} \]
    | \[ [a-z]{{1,20}} [-_:]? \d{{1,9}} \]
    | 【 \d [^【】\n]{{0,80}} † [^【】\n]{{0,80}} 】 | (?<=[^\s:\uff1a是为])【\d{{1,3}}】
    | \( (?: {_SOURCE} | see | page | pp?\. ) (?![a-z]) [^()\n]{{1,80}} \)
    | \( (?-i:[A-Z]) [^()\d\n]{{1,60}} (?:,|al\.)[ ] (?:19|20)\d\d[a-z]? \)
    | (?<!\d)<sup>\[?\d{{1,3}}\]?</sup> | https?://\S++""",
    re.I | re.X,
)
_SIGN = re.compile(r"[\[(【<]|://")


def without_citations(text: str) -> str:
    if "\n" in text:
        text = _LIST.sub("", text)
    return _MARK.sub(lambda mark: mark["answer"] or "", text) if _SIGN.search(text) else text
