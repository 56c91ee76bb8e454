"""Genesis robotics: the agent writes a reward function, and PPO trains a robot with it."""

from pytest_arena.domains.genesis.domain import Go2Hop, Go2WalkBack, Go2Walking

__all__ = ["Go2Hop", "Go2WalkBack", "Go2Walking"]
