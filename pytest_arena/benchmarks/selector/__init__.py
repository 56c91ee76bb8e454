"""The Selector v1 pipeline: fixtures, variants, splits, measured values, targets, validation."""
