"""One trial: play, score, and journal each step."""
