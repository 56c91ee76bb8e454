"""Keeping a spreadsheet from running a cell as a formula, in a way that can be undone."""

import re

#: What starts a formula, after any apostrophes. The escapes are the full-width = @ + and -.
_RISKY = re.compile(r"'*+(?P<body>[\t\r]|\s*+[=@+\-\uff1d\uff20\uff0b\uff0d])")
_ID_OR_NUMBER = re.compile(r"[+-][\w.-]*+(?:(?<=\d[eE])\+\d+)?")
_CLOSES_QUOTE = re.compile(r"[^\s'|(]*+'(?!\w)")


def neutralise(cell: str) -> str:
    return _guard(cell) + cell


def restore(cell: str) -> str:
    """The inverse of `neutralise`."""
    return cell.removeprefix(_guard(cell))


def _guard(cell: str) -> str:
    """The apostrophes that make a cell text.

    It ignores those that the cell starts with, so a guarded cell gives the same as the bare one.
    """
    risky = _RISKY.match(cell)
    if not risky or _ID_OR_NUMBER.fullmatch(cell, risky.start("body")):
        return ""
    # People write '-' or '@ann hi' themselves, and `restore` must leave those whole. So a cell that
    # one apostrophe would turn into such a quotation gets two.
    quoted = cell.endswith("'") or _CLOSES_QUOTE.match(cell, risky.start("body"))
    return "''" if quoted else "'"
