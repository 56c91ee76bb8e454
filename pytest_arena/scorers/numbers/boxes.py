r"""What a text has put in `\boxed{}`."""

import re

from pytest_arena.scorers.replies.hedges import RETRACTION

_MAX_BOXES = 12
_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-zA-Z])\s*+")
_CUT_COMMAND = ("\\bo", "\\box", "\\boxe")
_BRACE = re.compile(r"\\[\\{}]|[{}]")
_UNBRACED = re.compile(r"[^\s$]*[^\s$.,]")
_JOINT = re.compile(r"(?:[ $,;]|\\[,; ()]|\\q?quad|\\text\{[ ,]*(?:and|or) ?\}|and|or)*+")


def last_box(text: str) -> str | None:
    """None if it has no box, and empty if the last one is cut off or taken back.

    Boxes that stand side by side, as in "1 or 2", are one answer, and come as a list.
    """
    if text.endswith(_CUT_COMMAND):
        return ""
    boxes = list(_BOX.finditer(text))[-_MAX_BOXES:]
    if not boxes:
        return None
    content, end = _content(text, boxes[-1].end())
    if not content or RETRACTION.search(text, end):
        return ""
    contents, following = [content], boxes.pop().start()
    for box in reversed(boxes):
        content, end = _content(text, box.end())
        if not (content and end <= following and _JOINT.fullmatch(text, end, following)):
            break
        contents.insert(0, content)
        following = box.start()
    return ", ".join(dict.fromkeys(contents))


def _content(text: str, start: int) -> tuple[str, int]:
    """What is in the box that opens here, and where it ends."""
    if not text.startswith("{", start):
        word = _UNBRACED.match(text, start)
        return (word[0], word.end()) if word else ("", start)
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return text[start + 1 : brace.start()].strip(), brace.end()
    return "", len(text)
