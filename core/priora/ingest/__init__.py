"""Files and SQL queries, turned into validated rows."""
