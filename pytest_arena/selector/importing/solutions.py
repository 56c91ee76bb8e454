"""Taking patches, and the lines of a trace's solution, out of its text."""

import re
from collections.abc import Collection, Iterable

from pytest_arena.selector.importing.passages import COLOUR

_PATCH = re.compile(
    r"(?:diff --git .*|^--- \S.*\n\+\+\+ \S.*|^@@ -\d.* @@.*)"
    r"(?:\n(?:[-+ @\\]|diff |index |(?:new|deleted|old) |rename |similarity |Binary "
    r"|(?=\n[-+ ])).*)*"
    r"|\*\*\* Begin Patch(?s:.*?)(?:\*\*\* End Patch|\Z)"
    r"|[<-]{7} SEARCH(?P<search>(?s:.*?))(?:^={7}(?P<replace>(?s:.*?)))?(?:[>+]{7} REPLACE|\Z)",
    re.MULTILINE,
)
#: What a tool may change in a line that it repeats: its colours, spaces and escapes.
_FORM = re.compile(rf"{COLOUR.pattern}|[^\S\n]+|\\")
#: A line with fewer other characters, such as `else:`, gives nothing away.
_MIN_REVEALING = 7


def submitted_lines(submission: str) -> set[str]:
    """The lines that a patch adds, or those of a submission that is no patch."""
    return added_by_patches(submission) if _PATCH.search(submission) else new_lines(submission)


def added_by_patches(text: str) -> set[str]:
    """The lines that any patch in the text adds, be it a diff or a search and its replacement."""
    new, old = [], []
    for patch in _PATCH.finditer(text.replace("\r\n", "\n")):
        if patch["search"] is None:
            lines = patch[0].split("\n")
            new += [line[1:] for line in lines if line.startswith("+") and line[:4] != "+++ "]
            old += [line[1:] for line in lines if line.startswith(("-", " "))]
        else:
            new.append(patch["replace"] or "")
            old.append(patch["search"])
    return new_lines("\n".join(new), "\n".join(old))


def new_lines(new: str, old: str = "") -> set[str]:
    return {*map(str.strip, new.splitlines())} - {*map(str.strip, old.splitlines())}


def skeleton(text: str) -> str:
    """The text without its form, and with one kind of quote. It keeps its line breaks."""
    return _FORM.sub("", text).replace("'", '"')


def revealing(lines: Iterable[str]) -> set[str]:
    """The skeleton of each line that is long enough to give something away."""
    return {line for line in map(skeleton, lines) if len(line) >= _MIN_REVEALING}


def without_solution(text: str, solution: Collection[str]) -> str:
    """Without any patch, or any line whose skeleton holds one of `solution`."""
    text = _PATCH.sub("", text.replace("\r\n", "\n"))
    compared = skeleton(text) if solution else ""
    if not (found := [line for line in solution if line in compared]):
        return text
    lines = zip(text.split("\n"), compared.split("\n"), strict=True)
    return "\n".join(line for line, bare in lines if not any(each in bare for each in found))
