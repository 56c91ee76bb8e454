"""The games of the BALROG benchmark. Subclass `Game` to add another."""

from pytest_arena.benchmarks.balrog.babyai import BabyAI
from pytest_arena.benchmarks.balrog.game import Game, View
from pytest_arena.benchmarks.balrog.minihack import MiniHack

__all__ = ["BabyAI", "Game", "MiniHack", "View"]
