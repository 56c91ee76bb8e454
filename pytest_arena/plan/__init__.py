"""From a suite to a plan: its samples, trials and agents, and what is refused before any call."""
