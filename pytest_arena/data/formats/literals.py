"""Reading the repr of Python and NumPy values, without evaluating anything.

`ast.literal_eval` knows neither `array([...])` nor NumPy's lists without commas.
"""

import re

from pytest_arena.data.formats.table import MAX_DEPTH

MAX_TOKENS = 200_000

_TOKEN = re.compile(
    r"""[\s,]*+(?:
        u?(?P<text>'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")
      | (?P<open>[\[{(]|(?:np\.|numpy\.)?(?:array|str_|float\d\d|int\d\d)\()
      | (?P<close>[\]})])
      | (?P<ignored>:|dtype=(?:\w+|'[^']*')|shape=\([\d, ]*\))
      | (?P<word>None|True|False|null|true|false|nan|-?inf|-?\d[\d.e+-]{0,40})
    )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[nrt\\'\"])")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_WORDS = {"none": None, "null": None, "nan": None, "true": True, "false": False}
_CLOSERS = {"[": "]", "{": "}", "(": ")"}


def parse_literal(text: str) -> object:
    """Lists, dicts and plain values. Raises ValueError for anything else, or past the limits."""
    stack: list[tuple[str, list[object]]] = [("", [])]
    at, end = 0, len(text.rstrip())
    for _ in range(MAX_TOKENS):
        if not (token := _TOKEN.match(text, at)):
            break
        at, kind = token.end(), token.lastgroup or ""
        if kind == "open":
            if len(stack) > MAX_DEPTH:
                break
            stack.append((token[kind], []))
        elif kind == "close":
            opener, items = stack.pop()
            if _CLOSERS.get(opener[-1:]) != token[kind]:
                break
            stack[-1][1].append(_container(opener, items))
        elif kind == "text":
            stack[-1][1].append(_ESCAPE.sub(_unescape, token[kind][1:-1]))
        elif kind == "word":
            stack[-1][1].append(_word(token[kind].lower()))
        if at == end and len(stack) == 1 and len(stack[0][1]) == 1:
            return stack[0][1][0]
    raise ValueError("not a literal")


def _container(opener: str, items: list[object]) -> object:
    if opener == "{":
        return dict(zip(map(str, items[::2]), items[1::2], strict=True))
    if opener in ("[", "("):
        return items
    [wrapped] = items
    return wrapped


def _word(word: str) -> object:
    if word in _WORDS:
        return _WORDS[word]
    return int(word) if word.lstrip("-").isdigit() else float(word)


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    if len(code) == 1:
        return _ESCAPED.get(code, code)
    return chr(min(int(code[1:], 16), 0x110000))  # past the last character, this is a ValueError
