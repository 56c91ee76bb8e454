"""Reading the repr of Python and NumPy values, without evaluating anything.

`ast.literal_eval` knows neither `array([...])` nor NumPy's lists without commas, whose strings it
would join into one.
"""

import re
from dataclasses import dataclass, field

from pytest_arena.data.formats.table import MAX_DEPTH

MAX_TOKENS = 200_000

_TOKEN = re.compile(
    r"""(?P<gap>\s*+[,:]?\s*+)(?:
        (?P<prefix>[ur]?)(?P<text>
            '{3}(?:[^'\\]++|\\.|'(?!''))*+'{3} | "{3}(?:[^"\\]++|\\.|"(?!""))*+"{3}
          | '(?:[^'\\]++|\\.)*+' | "(?:[^"\\]++|\\.)*+"
        )
      | (?P<open>[\[{(]|(?:np\.|numpy\.)?(?:array|list|str_|float\d\d|u?int\d\d?)\()
      | (?P<close>[\]})])
      | (?P<ignored>dtype=(?:\w+|'[^']*')|shape=\([\d, ]*\))
      | (?:np\.)?(?P<word>None|True|False|null|true|false|nan|<NA>)_?
      | (?P<number>-?(?:inf|(?:(?:0|[1-9]\d*+)(?:\.\d*+)?|\.\d++)(?:[eE][+-]?\d++)?))
    )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[nrt\\'\"])")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_BOOLEANS = {"true": True, "false": False}
_CLOSERS = {"[": "]", "{": "}", "(": ")"}


@dataclass(slots=True)
class _Group:
    """What an open bracket holds so far."""

    opener: str
    items: list[object] = field(default_factory=list)
    #: What stands before each item: a comma, a colon, a space or nothing.
    gaps: list[str] = field(default_factory=list)

    def value(self, last_gap: str) -> object:
        """What the group stands for, once its bracket closes."""
        items, between = self.items, self.gaps[1:]
        if self.opener == "{" and set(between[::2]) == {":"}:
            return dict(zip(map(str, items[::2]), items[1::2], strict=True))
        if self.opener not in _CLOSERS or (self.opener == "(" and "," not in (*between, last_gap)):
            [wrapped] = items  # as in array([1]) or (1)
            return wrapped
        # Text such as [1:2], [1-2] or [1,000] is no list, but NumPy may print [{...}{...}].
        if set(between) not in ({","}, {" "}) and between and not isinstance(items[0], dict):
            raise ValueError("not a list")
        if self.opener == "{":
            return sorted(items, key=str) if items else {}
        return items


def parse_literal(text: str) -> object:
    """Tuples, sets and arrays become lists. Raises ValueError for other text, or past a limit."""
    stack = [whole := _Group("")]
    at, end = 0, len(text.rstrip())
    for _ in range(MAX_TOKENS):
        if not (token := _TOKEN.match(text, at)):
            break
        at, kind = token.end(), token.lastgroup or ""
        gap = token["gap"] and (token["gap"].strip() or " ")
        if kind == "close":
            group = stack.pop()
            if _CLOSERS.get(group.opener[-1:]) != token[kind]:
                break
            stack[-1].items.append(group.value(gap))
        elif kind == "open":
            if len(stack) > MAX_DEPTH:
                break
            stack[-1].gaps.append(gap)
            stack.append(_Group(token[kind]))
        elif kind != "ignored":
            stack[-1].gaps.append(gap)
            stack[-1].items.append(_plain(token, kind))
        if at == end and len(stack) == 1 and len(whole.items) == 1:
            return whole.items[0]
    raise ValueError("not a literal")


def _plain(token: re.Match[str], kind: str) -> object:
    spelt = token[kind]
    if kind == "word":
        return _BOOLEANS.get(spelt.lower())  # the other words all stand for no value
    if kind == "number":
        return int(spelt) if spelt.lstrip("-").isdigit() else float(spelt)
    inner = spelt[3:-3] if spelt.startswith(("'''", '"""')) else spelt[1:-1]
    return inner if token["prefix"] == "r" else _ESCAPE.sub(_unescape, inner)


def _unescape(escape: re.Match[str]) -> str:
    if len(code := escape[1]) == 1:
        return _ESCAPED.get(code, code)
    return escape[0].encode().decode("unicode_escape")  # a ValueError if there is no such character
