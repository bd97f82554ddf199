"""Interactions, factors, recommendations and backups, written to files."""
