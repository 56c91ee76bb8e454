"""Leaderboards: of a suite's entries, of stored runs, and of votes between pairs of models."""
