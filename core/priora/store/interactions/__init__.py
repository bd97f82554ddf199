"""The interaction log: its positions, and writing to it."""
