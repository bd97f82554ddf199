"""Learning a ranker: examples from a replay of the log, and a small network fitted to them."""
