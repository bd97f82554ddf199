"""The HTTP API. A route parses, calls and shapes."""
