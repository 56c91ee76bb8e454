"""Suites that run together share a process, and so its modules and its environment."""

from collections.abc import Sequence

from pytest_arena.engine.plan import Plan
from pytest_arena.errors import ArenaError
from pytest_arena.importing import require_own_neighbours
from pytest_arena.text import first_few


def require_compatible(plans: Sequence[Plan]) -> None:
    """Call this once all their code is loaded."""
    specs = {choice.spec for plan in plans for choice in plan.agents.values() if choice.spec}
    specs |= {plan.settings.domain for plan in plans if ":" in plan.settings.domain}
    for spec in sorted(specs):
        require_own_neighbours(spec)
    urls = {
        plan.name: plan.settings.base_url
        for plan in plans
        for choice in plan.agents.values()
        if choice.kind == "user" or (choice.kind == "llm" and not plan.settings.base_url)
    }
    if len(set(urls.values())) > 1:
        raise ArenaError(
            f"The suites {first_few(urls)} differ in base_url, which reaches your own agents "
            "through "
            "the environment. Give them all the same one, or run them apart."
        )
