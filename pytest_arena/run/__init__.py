"""A run's life: starting or resuming it, its baseline, finishing it, and merging its shards."""
