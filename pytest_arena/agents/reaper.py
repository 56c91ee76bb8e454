"""A process that ends process groups when its parent ends, even by SIGKILL.

It is run as a script. Each line of its input is a group to watch, or with a minus, to forget.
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
    while group := int(sys.stdin.readline() or 0):
        if group > 0:
            groups.add(group)
        else:
            groups.discard(-group)
    for group in groups:
        end_group(group)


if __name__ == "__main__":
    main()
