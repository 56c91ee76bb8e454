"""A script that runs `program.py` in the sandbox, and prints a token only if it reaches its end.

An exit status would not do, since the answer can exit with any. The arguments are the answer's
first and last line.
"""

import ast
import os
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType

PROGRAM = "program.py"
EXITS = re.compile(r"unittest\.main\(|\bexit\(|raise SystemExit")


def take_token() -> bytes:
    token = Path("token").read_bytes()
    Path("token").unlink()
    return token


def run(answer_lines: range) -> bytes:
    """Returns, with the end of the token's line, only if the tests ran to their end."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__, sys.argv = PROGRAM, [PROGRAM]
    source = Path(PROGRAM).read_text(encoding="utf-8")
    try:
        tree = ast.parse(source, PROGRAM)
        # The answer's own demonstration, which may ask for input or exit, is no part of the tests.
        tree.body = [s for s in tree.body if not (s.lineno in answer_lines and is_main_block(s))]
        exec(compile(tree, PROGRAM, "exec"), vars(module))
    except SystemExit as error:
        if error.code or not is_from_the_tests(error, source, answer_lines):
            raise
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.line for frame in frames if frame.filename == PROGRAM and frame.line]
        cause = traceback.format_exception_only(error)[-1].strip()
        sys.exit(f"\n{' '.join(cause.split())}{f', at: {lines[-1]}' if lines else ''}")
    return b"\n"


def is_main_block(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def is_from_the_tests(error: SystemExit, source: str, answer_lines: range) -> bool:
    """Tests may end by exiting from their top level, as `unittest.main()` does."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == PROGRAM]
    line = frames[0].lineno or 0
    says_so = EXITS.search(source.split("\n")[line - 1]) is not None
    return says_so and len(frames) == 1 and line >= answer_lines.stop


if __name__ == "__main__":
    runner = sys.modules[__name__]  # kept alive while the program takes its name
    answer = range(int(sys.argv[1]), int(sys.argv[2]) + 1)
    # Meanwhile the token is in no file and no variable, where the answer could look it up.
    os.write(os.dup(1), take_token() + run(answer))
    os._exit(0)  # no thread that the answer left running holds this up
