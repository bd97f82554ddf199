"""The dashboard: its files, and the figures and search behind the two routes that were made for it."""
