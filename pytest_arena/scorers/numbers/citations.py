"""Dropping the marks, addresses and lists by which a reply names its sources."""

import re

_SOURCE = r"(?:sources?|references?|refs?|citations?|cite|doc(?:ument)?s?|footnotes?)"
_LIST = re.compile(
    rf"\n[ #*_]{{0,8}}{_SOURCE}[*_]{{0,2}}(?::[*_]{{0,2}}|[ ]?\r?$)"  # the heading, then
    r".*+(?:\s*\n[ ]*+(?:[-*•\[]|\d++[.)] ).*+)*+"  # the items below it
    r"|\n\[\^?\d{1,3}\]:?[ ]\S.*+",  # or an item that has no heading
    re.I | re.M,
)
_MARK = re.compile(
    rf"""(?P<numbers> \[\^?\d{{1,3}} (?:[ ]?[-\u2013,;][ ]?\d{{1,3}}){{0,20}} \] (?!\{{)
        | 【\d{{1,3}}】 )
    | \[\[\d{{1,3}}\]\] (?=\()
    | \[ (?: {_SOURCE} | web | page | pp? ) (?![a-z]) [^\[\]\n]{{1,80}} \]
    | \[ [a-z]{{1,20}} [-_:]? \d{{1,9}} \]
    | 【 \d [^【】\n†]{{0,80}} † [^【】\n]{{0,80}} 】
    | \( (?: {_SOURCE} | see | page | pp?\. ) (?![a-z]) [^()\n]{{1,80}} \)
    | \( (?-i:[A-Z]) [^()\d\n]{{1,60}} (?:,|al\.)[ ] (?:19|20)\d\d[a-z]? \)
    | (?<!\d)<sup>\[?\d{{1,3}}\]?</sup> | https?://\S++""",
    re.I | re.X,
)
_MAY_HAVE_MARK = re.compile(r"[\[【]|\([^\W\d]|<sup>|://")
#: After these a bracket holds the answer, as in "Answer: [42]" and "[[7]]", or is LaTeX's.
_NO_MARK_AFTER = re.compile(
    r"(?:(?:^|(?<!sources)(?<!source)[:\uff1a]|[=是为]|\bis|\bare)[ *]{0,3}|[\[\\])\Z", re.I
)
_REACH = 8  # characters before a mark in which that is looked for


def without_citations(text: str) -> str:
    text = _LIST.sub("", text)
    return _MARK.sub(_drop_citation, text) if _MAY_HAVE_MARK.search(text) else text


def _drop_citation(mark: re.Match[str]) -> str:
    text, start = mark.string, mark.start()
    is_interval = "," in mark[0] and text.endswith((" in ", "\\in "), 0, start)
    is_answer = is_interval or _NO_MARK_AFTER.search(text, max(start - _REACH, 0), start)
    return mark[0] if mark["numbers"] and is_answer else ""
