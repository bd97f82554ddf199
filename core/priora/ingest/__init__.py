"""Importing: files and SQL queries are read into a table of text, checked, then stored."""
