"""Importing, timing and capturing the user's code."""
