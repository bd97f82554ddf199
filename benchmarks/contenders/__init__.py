"""The code that runs in child processes. A peer's module imports nothing of Priora's."""
