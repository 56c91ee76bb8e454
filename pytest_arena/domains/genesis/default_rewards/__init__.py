"""The reward functions that agents get to improve on. They are read as text, never imported."""
