"""Coding exercises in six languages, judged by tests that the agent never sees."""

from pytest_arena.domains.polyglot.domain import Polyglot

__all__ = ["Polyglot"]
