"""Putting a regular expression to a text."""

import re
from collections import deque


def first_match(pattern: re.Pattern[str], text: str) -> str | None:
    match = pattern.search(text)
    return match[0] if match else None


def last_group(pattern: re.Pattern[str], text: str) -> str | None:
    # A pattern such as `(.*)` also matches the nothing at the very end.
    for match in deque((match for match in pattern.finditer(text) if match[0]), maxlen=1):
        return next((group for group in match.groups() or [match[0]] if group is not None), None)
    return None
