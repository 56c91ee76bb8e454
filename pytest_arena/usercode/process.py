"""This process's id, without the system call that each trial would otherwise make many times."""

import os

_pid = os.getpid()


def this_process() -> int:
    return _pid


def _on_fork() -> None:
    global _pid
    _pid = os.getpid()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_on_fork)
