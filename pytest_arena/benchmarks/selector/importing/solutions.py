"""Taking patches, and the lines of a trace's solution, out of its text."""

import re
from collections.abc import Collection

_PATCH = re.compile(
    r"(?:diff --git .*|^--- \S.*\n\+\+\+ \S.*|^@@ -\d.* @@.*)"
    r"(?:\n(?:[-+ @\\]|diff |index |(?:new|deleted|old) |rename |similarity |Binary "
    r"|(?=\n[-+ ])).*)*"
    r"|\*\*\* Begin Patch(?s:.*?)(?:\*\*\* End Patch|\Z)"
    r"|<{7} SEARCH(?s:.*?)(?:>{7} REPLACE|\Z)",
    re.MULTILINE,
)
#: A shorter line, such as `else:`, gives nothing away.
_TELLING = 8


def solution_lines(submission: str, last_message: str) -> list[str]:
    """The lines that the trace's patch adds, or those of a submission that is no patch."""
    patches = _PATCH.findall(f"{submission}\n\n\n{last_message}".replace("\r\n", "\n"))
    lines = "\n".join(patches).splitlines()
    added = {line[1:].strip() for line in lines if line.startswith("+")}
    there = {line[1:].strip() for line in lines if line.startswith(("-", " "))}
    new = added - there if patches else {line.strip() for line in submission.splitlines()}
    return sorted(line for line in new if len(line) >= _TELLING)


def without_solution(text: str, solution: Collection[str]) -> str:
    text = _PATCH.sub("", text.replace("\r\n", "\n"))
    found = [line for line in solution if line in text]
    return "\n".join(line for line in text.split("\n") if not any(each in line for each in found))
