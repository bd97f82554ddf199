"""Numba kernels: serial, free of the GIL, each over a range of rows."""
