"""Evaluate AI agents with pytest."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_arena.api import Evaluation, compare, evaluate
    from pytest_arena.core.errors import ArenaError, Unavailable
    from pytest_arena.core.protocols import Agent, Model, Role
    from pytest_arena.core.records import Answer, Record, Sample, Score, Usage
    from pytest_arena.core.settings import Settings, setting
    from pytest_arena.core.traces import ToolCall
    from pytest_arena.domains.base import Domain, Source
    from pytest_arena.domains.curated import CuratedDomain
    from pytest_arena.domains.download import Origin
    from pytest_arena.domains.facts import Facts
    from pytest_arena.domains.labelled import LabelledDomain
    from pytest_arena.domains.tabular import Columns
    from pytest_arena.metering.usage import report_usage
    from pytest_arena.render.frames import load_run

# Every pytest run imports this package, so its names load on first use.
_HOMES = {
    "metering.usage": ["report_usage"],
    "api": ["Evaluation", "compare", "evaluate"],
    "core.protocols": ["Agent", "Model", "Role"],
    "domains.base": ["Domain", "Source"],
    "domains.curated": ["CuratedDomain"],
    "domains.download": ["Origin"],
    "domains.facts": ["Facts"],
    "domains.labelled": ["LabelledDomain"],
    "domains.tabular": ["Columns"],
    "core.errors": ["ArenaError", "Unavailable"],
    "core.records": ["Answer", "Record", "Sample", "Score", "Usage"],
    "core.settings": ["Settings", "setting"],
    "render.frames": ["load_run"],
    "core.traces": ["ToolCall"],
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
    "Origin",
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
