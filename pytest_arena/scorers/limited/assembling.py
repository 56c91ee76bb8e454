"""Making a program of the code in a reply, without the reply's own examples and tests.

Python's parser warns, and may crash, on text that a model wrote, so it has a process of its own.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec

from pytest_arena.scorers.limited.names import (
    DEFINITIONS,
    changed_by,
    free_names,
    reached,
    read_by,
    sources_in,
    words_in,
    written_by,
)

DEFINITION = re.compile(r"^(?:def|async def|class) +(\w+)", re.MULTILINE)

_IMPORTS = (ast.Import, ast.ImportFrom)
#: What an example uses to ask its user for input, or to run the reply's own tests.
_OF_AN_EXAMPLE = {"input", "stdin", "argv", "unittest", "pytest", "doctest"}


def assemble(before: str, reply: str, blocks: list[str], after: str) -> tuple[str, int] | None:
    """The program and the answer's last line in it, or None if the reply has no code.

    `before` and `after` are the rest of the program, and `blocks` what the reply has in fences.
    """
    wanted = free_names(after)
    is_bare = _parsed(reply) or _parsed(before + reply)  # any backticks are within the code
    answer = reply if is_bare else "\n".join(_solution(blocks, wanted))
    if not answer.strip():
        return None
    source = (before + answer + after).encode(errors="replace")
    # The answer's first and last line. Bytes split into lines as the parser does, unlike text.
    first = len(f"{before}.".encode(errors="replace").splitlines())
    last = first + len(answer.rstrip("\r\n").encode(errors="replace").splitlines()) - 1
    # A line that the answer shares with the tests is the tests'.
    starts_late = bool(before.rpartition("\n")[2].strip())
    ends_early = bool(after.partition("\n")[0].strip()) and not answer.endswith("\n")
    own_lines = range(first + 1 if starts_late else first, last if ends_early else last + 1)
    program = [s for s in _parsed(source.decode()) or () if s.lineno <= last]
    own = [s for s in program if s.lineno in own_lines and s.end_lineno in own_lines]
    futures = [s for s in own if isinstance(s, ast.ImportFrom) and s.module == "__future__"]
    top = "".join(f"{ast.unparse(future)}\n" for future in futures)  # it may stand nowhere else
    rest = _without({*futures, *_examples(program, own, wanted)}, source)
    return top + rest, last + len(futures)


def _solution(blocks: list[str], wanted: set[str]) -> Iterator[str]:
    """The blocks up to the first that solves the task, and those later ones that add to it."""
    if not blocks:
        return
    trees = [_parsed(block) for block in blocks]
    defined = [set(DEFINITION.findall(block)) for block in blocks]
    written = [written_by(tree or ()) | names for tree, names in zip(trees, defined, strict=True)]
    with_code = [n for n, tree in enumerate(trees) if not _is_only_imports(tree)]
    main, *_ = [  # the block that is the solution, by falling strength of evidence
        *(n for n in with_code if defined[n] & wanted),
        *(n for n in with_code if blocks[n].lstrip("\r\n").startswith((" ", "\t"))),  # a body alone
        *(n for n in with_code if written[n] & wanted and not _imports_any(trees[n], wanted)),
        *(n for n in with_code if defined[n]),
        *with_code,
        0,
    ]
    is_whole = trees[main] is not None
    sources = sources_in(statement for tree in trees for statement in tree or ())
    needed = reached(wanted if is_whole else wanted | words_in(blocks[main]), sources)
    supplied = set() if is_whole else set(wanted)
    for n, (block, tree) in enumerate(zip(blocks, trees, strict=True)):
        if tree is None:  # a sketch, a session at the prompt, or code that was cut off
            is_replaced = any(defined[n] & names for names in defined[n + 1 :])
            is_kept = (n == main or bool(defined[n] & needed)) and not is_replaced
        else:
            adds = (defined[n] | (written[n] - supplied)) & needed
            uses_solution = words_in(block) & supplied & wanted
            is_kept = n <= main or bool(adds or (defined[n] and not uses_solution))
        if is_kept:
            supplied |= written[n]
            yield block


def _examples(program: list[ast.stmt], own: list[ast.stmt], wanted: set[str]) -> Iterator[ast.stmt]:
    """Those of the answer's own statements that only try its solution out."""
    sources = sources_in(filter(_is_definition, program))
    solutions, needed, others = wanted & sources.keys(), reached(wanted, sources), []
    for statement in reversed(own):  # what a needed statement reads is needed before it
        if _is_main_block(statement):
            yield statement
        elif _is_definition(statement) or isinstance(statement, _IMPORTS):
            continue
        elif (changed_by(statement) - _OF_AN_EXAMPLE) & needed:
            needed |= reached(read_by(statement), sources)
        else:
            others.append(statement)
    # Where the tests name no function, the answer is a script, and all of it counts.
    tried = solutions | _OF_AN_EXAMPLE if solutions else set()
    for statement in reversed(others):
        attributes = {node.attr for node in ast.walk(statement) if isinstance(node, ast.Attribute)}
        if tried & (reached(read_by(statement), sources) | attributes):
            tried |= written_by([statement])
            yield statement
    # An example may import the solution, as if it were a module.
    defined = written_by(statement for statement in own if _is_definition(statement))
    imports = (statement for statement in own if isinstance(statement, ast.ImportFrom))
    yield from (
        each for each in imports if written_by([each]) & defined and not _is_installed(each)
    )


def _without(statements: set[ast.stmt], source: bytes) -> str:
    """Each becomes `pass`, so that all else keeps its line. The parser counts columns in bytes."""
    lines = source.splitlines()
    for each in sorted(statements, key=lambda s: (s.lineno, s.col_offset), reverse=True):
        first, last = each.lineno - 1, (each.end_lineno or 0) - 1
        line = lines[first][: each.col_offset] + b"pass" + lines[last][each.end_col_offset :]
        lines[first : last + 1] = [line, *(b"" for _ in range(first, last))]
    return b"".join(line + b"\n" for line in lines).decode()


def _parsed(code: str) -> list[ast.stmt] | None:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.parse(code).body
    return None


def _is_installed(statement: ast.ImportFrom) -> bool:
    package = (statement.module or "").partition(".")[0]
    return not statement.level and package != "__main__" and find_spec(package) is not None


def _is_definition(statement: ast.stmt) -> bool:
    is_lambda = isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Lambda)
    return is_lambda or isinstance(statement, DEFINITIONS)


def _is_main_block(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def _is_only_imports(tree: list[ast.stmt] | None) -> bool:
    return tree is not None and all(isinstance(statement, _IMPORTS) for statement in tree)


def _imports_any(tree: list[ast.stmt] | None, names: set[str]) -> bool:
    return bool(written_by(s for s in tree or () if isinstance(s, ast.ImportFrom)) & names)
