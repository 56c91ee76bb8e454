"""Where users' games import their base class from."""

from pytest_arena.domains.balrog.game import Game, View

__all__ = ["Game", "View"]
