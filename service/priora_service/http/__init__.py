"""What surrounds every route: API keys, strict parsing, errors, metrics and logs."""
