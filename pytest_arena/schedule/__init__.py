"""Which trial runs where and when, within the run's limits."""
