"""The games of the BALROG benchmark. Subclass `Game` to add another."""

from pytest_arena.domains.balrog.babyai import BabyAI
from pytest_arena.domains.balrog.episode import View
from pytest_arena.domains.balrog.game import Game
from pytest_arena.domains.balrog.minihack import MiniHack

__all__ = ["BabyAI", "Game", "MiniHack", "View"]
