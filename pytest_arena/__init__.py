"""Evaluate AI agents with pytest."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_arena.agents.context import report_usage
    from pytest_arena.domains.base import Agent, Domain
    from pytest_arena.domains.facts import Facts
    from pytest_arena.records import Record, Sample
    from pytest_arena.settings import Settings, setting
    from pytest_arena.store.frames import load_run

__all__ = [
    "Agent",
    "Domain",
    "Facts",
    "Record",
    "Sample",
    "Settings",
    "load_run",
    "report_usage",
    "setting",
]

# Every pytest run imports this package, so its names load on first use.
_HOMES = {
    "Agent": "domains.base",
    "Domain": "domains.base",
    "Facts": "domains.facts",
    "Record": "records",
    "Sample": "records",
    "Settings": "settings",
    "load_run": "store.frames",
    "report_usage": "agents.context",
    "setting": "settings",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
