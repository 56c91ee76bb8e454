"""A process that ends process groups when its parent ends, even by SIGKILL.

It is run as a script. Each line of its input is `watch GROUP`, `forget GROUP` or `end`.
"""

import os
import signal
import sys
from contextlib import suppress


def end_group(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def main() -> None:
    groups = set()
    for line in sys.stdin:
        match line.split():
            case ["watch", group]:
                groups.add(int(group))
            case ["forget", group]:
                groups.discard(int(group))
            case _:
                break
    for watched in groups:
        end_group(watched)


if __name__ == "__main__":
    main()
