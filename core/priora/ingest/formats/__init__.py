"""Readers that turn a file or a query into a table of text."""
