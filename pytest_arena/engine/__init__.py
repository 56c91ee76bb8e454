"""A run from start to end: its plan, its trials, and the workers that make its calls."""
