"""A script that compares expressions with math-verify: a line of JSON in, a line of JSON out.

It has a process of its own because nothing can interrupt a thread that works out 9^9^9^9.
"""

import faulthandler
import json
import re
import sys
from contextlib import suppress
from typing import Any

MAX_MEMORY_BYTES = 2 << 30

_DELIMITED = re.compile(r"(?<!\\)\$|\\boxed|\\fbox|(?<!\\)\\[(\[]")
_NOT_PROSE = re.compile(r"\\(?:text\w*|mbox|begin|end)\{[^{}]*\}|\\[a-zA-Z]+|sqrt|sin|cos|tan|log")
_PI = re.compile(r"(?<![\\a-zA-Z])pi\b")
_PROSE = re.compile(r"[^\W\d_]{4}|[^\W\d_]{2} [^\W\d_]{2}|\b(?:is|so)\b|[a-zA-Z]: |\n", re.I)


def parse(text: str, *, is_label: bool) -> list[Any]:
    import math_verify

    text = (text.rpartition("####")[2] if is_label else text).strip()  # as GSM8K marks its answers
    # math-verify finds LaTeX only within delimiters, and would read a bare x^2+1 as a number.
    is_prose = not is_label and _PROSE.search(_NOT_PROSE.sub("", text))
    if text and not is_prose and not _DELIMITED.search(text):
        bare = " ".join(text.removesuffix(".").split())
        bare = bare[2:-2] if bare.startswith("**") and bare.endswith("**") else bare
        text = "$" + _PI.sub(r"\\pi ", bare).replace("**", "^") + "$"
    return list(math_verify.parse(text, parsing_timeout=None))


def compare(text: str, labels: list[str]) -> tuple[str | None, bool]:
    """The expression that the text ends on, and whether it equals a label."""
    import math_verify

    if not (read := parse(text, is_label=False)):
        return None, False
    wanted = [form for label in labels for form in parse(label, is_label=True)]
    return str(read[-1]), bool(math_verify.verify(wanted, read, timeout_seconds=None))


def main() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    try:
        compare("$x+1$", ["1+x"])  # the slow first use counts against no answer's time
    except Exception as error:
        print(json.dumps(f"{type(error).__name__}: {error}"), file=replies, flush=True)
        return
    with suppress(ImportError, ValueError, OSError):  # not every system has this limit
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    print(json.dumps("ready"), file=replies, flush=True)
    for line in sys.stdin:
        text, labels, seconds = json.loads(line)
        # This watchdog, unlike a signal handler or a thread, needs no turn of the interpreter.
        faulthandler.dump_traceback_later(seconds, exit=True)
        result = compare(text, labels)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(result), file=replies, flush=True)


if __name__ == "__main__":
    main()
