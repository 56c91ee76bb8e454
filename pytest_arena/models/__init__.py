"""Talking to a model's server: requests, retries and replies."""
