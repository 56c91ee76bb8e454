"""Which global names a piece of Python reads and writes."""

import ast
import re
import symtable
from collections.abc import Iterable, Mapping

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
#: For each name, those that are read to give it its value.
Sources = Mapping[str, set[str]]

_NAME = re.compile(r"[^\W\d]\w*")


def words_in(code: str) -> set[str]:
    return set(_NAME.findall(code))


def free_names(code: str) -> set[str]:
    """The names that the code reads and does not bind. If it does not compile, all its words."""
    try:
        tables = [symtable.symtable(code, "program", "exec")]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return words_in(code)
    bound = {s.get_name() for s in tables[0].get_symbols() if s.is_assigned() or s.is_imported()}
    for table in tables:
        tables += table.get_children()
    symbols = (symbol for table in tables for symbol in table.get_symbols())
    return {s.get_name() for s in symbols if s.is_referenced() and s.is_global()} - bound


def read_by(statement: ast.stmt) -> set[str]:
    return free_names(ast.unparse(statement))


def written_by(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that they bind, or whose items or attributes they set."""
    names = set()
    for node in nodes:
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(getattr(node, "ctx", None), ast.Store) and _root(node):
            names.add(_root(node))
        elif not isinstance(node, ast.comprehension):
            names |= written_by(ast.iter_child_nodes(node))
    return names


def changed_by(statement: ast.stmt) -> set[str]:
    """The names that it writes, or may change through a method, as in `a.append(1)`."""
    values = (node.value for node in ast.walk(statement) if isinstance(node, ast.Expr))
    called = (value.func for value in values if isinstance(value, ast.Call))
    return written_by([statement]) | {_root(f) for f in called if isinstance(f, ast.Attribute)}


def sources_in(statements: Iterable[ast.stmt]) -> Sources:
    sources: dict[str, set[str]] = {}
    for statement in statements:
        read = read_by(statement)
        for name in written_by([statement]):
            sources.setdefault(name, set()).update(read)
    return sources


def reached(names: set[str], sources: Sources) -> set[str]:
    """These names, their sources, and the sources of those."""
    found, waiting = set(names), list(names)
    while waiting:
        new = sources.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found


def _root(node: ast.AST) -> str:
    """The `a` of `a.b[c]`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
