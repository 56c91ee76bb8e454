"""Finding the reward code in an answer, and the faults that show without running it."""

import ast
import re
import textwrap
import warnings

from pytest_arena.core.text import one_line

_FUNCTION = "compute_reward"
_MAX_LENGTH = 100_000
_MAX_GUESSES = 50
_FILE_NAME = "<reward code>"
_DEFINITION = re.compile(rf"^[ \t]*(async )?def {_FUNCTION}\b", re.MULTILINE)
_FENCED = re.compile(r"```[\w+ ]*\n(.*?)(?:```|\Z)", re.DOTALL)
_STARTS_CODE = re.compile(r"import \w|from [\w.]+ import |def |class |@\w|\w+(: .+)? = ")


class InvalidReward(Exception):
    """The reward code cannot be trained on. The message says why."""


def find_reward_code(answer: str) -> str:
    """The whole answer if it is code, else its last code block that has the function, else the
    code between its paragraphs."""
    if len(answer) > _MAX_LENGTH:
        raise InvalidReward(f"the answer is longer than {_MAX_LENGTH:,} characters")
    text = textwrap.dedent(answer.replace("\r\n", "\n").removeprefix("\ufeff"))
    if not _DEFINITION.search(text):
        raise InvalidReward(f"the answer has no `def {_FUNCTION}(env)`")
    blocks = [block for block in _FENCED.findall(text) if _DEFINITION.search(block)]
    guesses = [textwrap.dedent(blocks[-1])] if blocks else _without_prose(text)
    for code in (text, *guesses):
        try:
            tree = _parse(code)
        except InvalidReward as error:
            fault = error  # that of the last guess, which has the least prose in it
        else:
            _check_function(tree)
            return code.rstrip() + "\n"
    raise fault


def _without_prose(text: str) -> list[str]:
    """Guesses at the code, longest first. Each ends before a line that may begin prose."""
    lines = text.split("\n")
    defined = max(n for n, line in enumerate(lines) if _DEFINITION.match(line))
    start = next((n for n in range(defined) if _STARTS_CODE.match(lines[n])), defined)
    ends = [n for n in range(defined + 1, len(lines)) if re.match(r"[^\s)\]}]", lines[n])]
    return ["\n".join(lines[start:end]) for end in reversed([*ends, len(lines)][:_MAX_GUESSES])]


def _parse(code: str) -> ast.Module:
    # The user's warning filters must not decide whether an answer is valid.
    warnings.filterwarnings("ignore", module=_FILE_NAME)
    try:
        compile(code, _FILE_NAME, "exec", dont_inherit=True)  # finds more than the parser does
        return ast.parse(code, _FILE_NAME)
    except SyntaxError as error:
        where = f" in line {error.lineno}" if error.lineno else ""
        line = f": {one_line(error.text, 60)}" if error.text else ""
        raise InvalidReward(f"a syntax error{where}: {error.msg}{line}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InvalidReward(f"Python cannot read the code: {error!r}") from None


def _check_function(tree: ast.Module) -> None:
    found = [n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name == _FUNCTION]
    if not found:
        raise InvalidReward(f"{_FUNCTION} is not a plain function at the top level of the code")
    function, takes = found[-1], found[-1].args
    if function.decorator_list:
        return
    positional = len(takes.posonlyargs) + len(takes.args)
    needs_more = positional - len(takes.defaults) > 1 or None in takes.kw_defaults
    if needs_more or not (positional or takes.vararg):
        raise InvalidReward(f"{_FUNCTION} must take one argument, env")
    if not any(isinstance(node, ast.Return) and node.value for node in ast.walk(function)):
        raise InvalidReward(f"{_FUNCTION} returns nothing, not (total, components, scales)")
