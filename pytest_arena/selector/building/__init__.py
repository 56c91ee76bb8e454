"""From source fixtures to a dataset, in four steps: scaling, splits, values and targets."""
