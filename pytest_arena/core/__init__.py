"""The values, settings and errors that every other package shares."""
