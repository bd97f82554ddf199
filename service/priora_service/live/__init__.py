"""A worker's state: following the log, swapping model versions and committing writes in groups."""
