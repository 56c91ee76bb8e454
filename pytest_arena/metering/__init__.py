"""Counting calls, tokens and money."""
