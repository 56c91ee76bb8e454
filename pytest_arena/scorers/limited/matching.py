"""Searching a text with a regular expression."""

import re
from collections import deque


def first_match(pattern: re.Pattern[str], text: str) -> str | None:
    match = pattern.search(text)
    return match[0] if match else None


def last_group(pattern: re.Pattern[str], text: str) -> str | None:
    # A pattern such as `(.*)` also matches the nothing at the very end.
    last = deque((match for match in pattern.finditer(text) if match[0]), maxlen=1)
    if not last:
        return None
    groups = last[0].groups() or [last[0].group()]
    return next((group for group in groups if group is not None), None)
