"""From real traces to source fixtures: read, mask, split into passages, cut before a step."""
