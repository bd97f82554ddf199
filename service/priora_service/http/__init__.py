"""What surrounds every route: API keys, strict parsing, errors and metrics."""
