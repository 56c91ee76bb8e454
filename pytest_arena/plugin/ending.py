"""Letting go of a session as Python exits.

pytest's config outlives the interpreter's last collection of garbage. Whatever it holds is never
finalised, so a file that an agent has left open would lose its buffer. Python would also look
through all the items four more times.
"""

import atexit
from collections.abc import Iterable
from weakref import WeakSet, ref

import pytest

from pytest_arena.plugin.junit import writer_of

#: pytest's own plugins that keep something of every item.
_KEEPERS = ("session", "terminalreporter", "lfplugin", "nfplugin")


def let_go_at_exit(config: pytest.Config) -> None:
    """No sooner, since whoever calls `pytest.main` may look at the items afterwards."""
    keepers = [*map(config.pluginmanager.get_plugin, _KEEPERS), writer_of(config)]
    atexit.register(_let_go, ref(config), WeakSet(filter(None, keepers)))


def _let_go(reference: "ref[pytest.Config]", keepers: Iterable[object]) -> None:
    if config := reference():
        for name, plugin in config.pluginmanager.list_name_plugin():
            if plugin and name.startswith("arena-"):
                vars(plugin).clear()  # pluggy would keep even one that is unregistered
    for held in map(vars, keepers):
        held |= {name: type(v)() for name, v in held.items() if type(v) in (list, set, dict)}
