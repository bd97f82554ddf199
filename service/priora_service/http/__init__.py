"""What surrounds every route: API keys, strict parsing, errors and metrics."""

METRICS_DIRECTORY = "PROMETHEUS_MULTIPROC_DIR"
"""The variable that names the directory in which several workers keep their metrics."""
