"""Live signals: what is trending, what follows what, what goes together, and what a user comes back to."""
