"""A script that runs `program.py` in the sandbox, and prints a token only if it reaches its end.

An exit status would not do, since the answer can exit with any. The argument is the number of
the answer's last line.
"""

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


def run(answer_end: int) -> bytes:
    """Run the program. It returns only if the tests ran to their end, and gives a line break."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__, sys.argv = PROGRAM, [PROGRAM]
    source = Path(PROGRAM).read_text(encoding="utf-8")
    try:
        exec(compile(source, PROGRAM, "exec"), vars(module))
    except SystemExit as error:
        if error.code or not is_from_the_tests(error, source, answer_end):
            raise
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.line for frame in frames if frame.filename == PROGRAM and frame.line]
        cause = traceback.format_exception_only(error)[-1].strip()
        place = f", at: {lines[-1]}" if lines else ""
        sys.exit(f"\n{' '.join(cause.split())}{place}")
    return b"\n"


def is_from_the_tests(error: SystemExit, source: str, answer_end: int) -> bool:
    """Tests may end by exiting from their top level, as `unittest.main()` does."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == PROGRAM]
    line = frames[0].lineno or 0
    says_so = EXITS.search(source.split("\n")[line - 1]) is not None
    return says_so and len(frames) == 1 and line > answer_end


if __name__ == "__main__":
    runner = sys.modules[__name__]  # kept alive while the program takes its name
    answer_end = int(sys.argv[1])
    # Meanwhile the token is in no file and no variable, where the answer could look it up.
    os.write(os.dup(1), take_token() + run(answer_end))
    os._exit(0)  # no thread that the answer left running holds this up
