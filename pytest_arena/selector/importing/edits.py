"""Which of an agent's calls are edits, and which lines they write."""

import re
from collections.abc import Iterator
from typing import Any

from pytest_arena.core.traces import ToolCall
from pytest_arena.selector.importing.json_values import fields_of
from pytest_arena.selector.importing.solutions import added_by_patches, new_lines

#: The names under which a tool takes a command line.
COMMAND_KEYS = ("command", "cmd")
#: An editor's arguments for the new and the old text. Each agent spells them in its own way.
_NEW = re.compile(
    r"new_?(?:str|string|text|content|source|code|lines)|file_?text|code_?(?:edit|content)"
    r"|replace(?:ment)?(?:_?(?:content|text))?",
    re.IGNORECASE,
)
_OLD = re.compile(r"old_?\w+|search|target_?content", re.IGNORECASE)
#: These are an edit's body only in a call that is about a file.
_CONTENT = ("content", "contents", "text", "code", "lines")
_PATH = re.compile(r"(?:\w+_)?(?:file|path)|file_?(?:path|name)", re.IGNORECASE)
_EDITOR = re.compile(r"(?:edit|insert|append|write)(?:_?file)?|create_?file", re.IGNORECASE)

#: A command or a script that writes text of its own into a file.
_WRITES = re.compile(
    r"\b(?:sed|perl)(?: +-\w+)* +(?:-\w*i|--in-place)"
    r"|\A(?:edit|insert|append|str_replace_editor (?!view))\b"
    r"|\.write(?:_text|lines)?\(|\bwriteFile|\b(?:edit_file|insert_content|append_file)\w*\("
)
#: These do so if their output goes to a file.
_PRINTS = re.compile(r"\b(?:echo|printf|awk)\b")
_TO_A_FILE = re.compile(r"(?<![\d&])>>? *(?!/dev/)[\w./~$\"']|\| *(?:sudo )?tee\b")
#: A here-document, or the lines that follow SWE-agent's `edit`.
_DOCUMENT = re.compile(
    r"""<<-? *\\?["']?(?P<end>[A-Za-z_]\w*+).*+\n?(?P<here>(?s:.*?))(?:^[ \t]*(?P=end)$|\Z)"""
    r"|\Aedit[ \d:]*\n(?P<edit>(?s:.*?))(?:^end_of_edit|\Z)",
    re.MULTILINE,
)
_SHELL_QUOTE = re.compile(r"""'"'"'|'\\''""")
_QUOTED = re.compile(r"""('{3}|"{3}|'|")((?:\\.|[^\\])*?)(?:\1|\Z)""", re.DOTALL)
_NAME = re.compile(r"[\w./~$-]*")
_SUBSTITUTION = re.compile(
    r"(?<![a-z])s([/|#@,:!~])(?:\\.|(?!\1)[^\\\n])*\1((?:\\.|(?!\1)[^\\\n])*)\1"
)
#: sed's commands that append, change or insert lines, with their address.
_SED_ADDS = re.compile(r"\A(?:(?:\d++|\$|/(?:\\.|[^\\/])*/),?){1,2} *[aci]")
#: Where a text is split into the parts that reach the file as they stand.
_BREAK = re.compile(r"\\n|\\t|\\\d")
#: An edit that the agent wrote into its reply, with its body in tags.
_TAGGED = re.compile(r"<(content|new_str|file_text)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_LINE_NUMBER = re.compile(r"^\s*\d+[\t :|→]", re.MULTILINE)


def written_in_reply(text: str) -> set[str]:
    return added_by_patches(text) | new_lines("\n".join(body for _, body in _TAGGED.findall(text)))


def written_by(call: ToolCall) -> set[str]:
    """The lines that the call puts into a file, or would have if it had worked."""
    written: set[str] = set()
    fields = [*fields_of(call.arguments)]
    old = "\n".join(text for key, text in fields if _OLD.fullmatch(key))
    for key, text in fields:
        if added := added_by_patches(text):
            written |= added
        elif _is_body(key, call):
            written |= new_lines(text, old)
            if (part := text.strip()) and "\n" not in part:
                # A change within a line may be too short to recognise. The result shows the line.
                echo = _LINE_NUMBER.sub("", "\n".join(said for _, said in fields_of(call.result)))
                written |= {line.strip() for line in echo.split("\n") if part in line}
        elif key in (*COMMAND_KEYS, "code"):
            written |= new_lines("\n".join(_written_by_command(text)))
    return written


def without_body(call: ToolCall) -> Any:
    """The call's arguments, less what it writes."""

    def kept(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {k: kept(item, k) for k, item in value.items() if not _is_body(k, call)}
        if isinstance(value, list):
            return [kept(item, key) for item in value]
        if isinstance(value, str) and key in COMMAND_KEYS and _writes(value):
            command = _SHELL_QUOTE.sub("", value)
            return _QUOTED.sub(lambda text: text[0] if _NAME.fullmatch(text[2]) else "…", command)
        return value

    return kept(call.arguments, "")


def _is_body(key: str, call: ToolCall) -> bool:
    """Whether this argument holds the text that the call writes."""
    if key in _CONTENT:
        names = (name for name, _ in fields_of(call.arguments))
        return bool(_EDITOR.fullmatch(call.name)) or any(map(_PATH.fullmatch, names))
    return key in ("patch", "diff") or bool(_NEW.fullmatch(key))


def _writes(command: str) -> bool:
    if _WRITES.search(command):
        return True
    bare = _QUOTED.sub("''", _DOCUMENT.sub("", command))
    return bool(_PRINTS.search(bare) and _TO_A_FILE.search(bare))


def _written_by_command(command: str) -> Iterator[str]:
    """Its here-documents, and the quoted texts of whichever part of it writes to a file."""
    documents = [found["here"] or found["edit"] or "" for found in _DOCUMENT.finditer(command)]
    yield from documents
    for script in filter(_writes, [_DOCUMENT.sub("", command), *documents]):
        for text in _texts(script):
            yield _BREAK.sub("\n", _SED_ADDS.sub("", text))
            for _, replacement in _SUBSTITUTION.findall(text):
                yield _BREAK.sub("\n", replacement)
                yield _BREAK.sub("\n", replacement).replace("&", "\n")  # `&` is what was matched
            if _WRITES.search(text):
                yield from (_BREAK.sub("\n", inner) for inner in _texts(text))


def _texts(script: str) -> list[str]:
    """What stands in quotes, other than a bare name or path."""
    quoted = _QUOTED.findall(_SHELL_QUOTE.sub(r"\\'", script))
    return [text.replace(f"\\{mark}", mark) for mark, text in quoted if not _NAME.fullmatch(text)]
