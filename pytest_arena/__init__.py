"""Evaluate AI agents with pytest."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_arena.agents.usage import report_usage
    from pytest_arena.api import Evaluation, compare, evaluate
    from pytest_arena.domains.base import Agent, Domain, Model, Role, Source
    from pytest_arena.domains.curated import CuratedDomain
    from pytest_arena.domains.facts import Facts
    from pytest_arena.domains.labelled import LabelledDomain
    from pytest_arena.domains.tabular import Columns
    from pytest_arena.errors import ArenaError, Unavailable
    from pytest_arena.records import Answer, Record, Sample, Score, Usage
    from pytest_arena.reports.frames import load_run
    from pytest_arena.settings import Settings, setting
    from pytest_arena.traces import ToolCall

# Every pytest run imports this package, so its names load on first use.
_HOMES = {
    "agents.usage": ["report_usage"],
    "api": ["Evaluation", "compare", "evaluate"],
    "domains.base": ["Agent", "Domain", "Model", "Role", "Source"],
    "domains.curated": ["CuratedDomain"],
    "domains.facts": ["Facts"],
    "domains.labelled": ["LabelledDomain"],
    "domains.tabular": ["Columns"],
    "errors": ["ArenaError", "Unavailable"],
    "records": ["Answer", "Record", "Sample", "Score", "Usage"],
    "settings": ["Settings", "setting"],
    "reports.frames": ["load_run"],
    "traces": ["ToolCall"],
}

__all__ = [
    "Agent",
    "Answer",
    "ArenaError",
    "Columns",
    "CuratedDomain",
    "Domain",
    "Evaluation",
    "Facts",
    "LabelledDomain",
    "Model",
    "Record",
    "Role",
    "Sample",
    "Score",
    "Settings",
    "Source",
    "ToolCall",
    "Unavailable",
    "Usage",
    "compare",
    "evaluate",
    "load_run",
    "report_usage",
    "setting",
]


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
