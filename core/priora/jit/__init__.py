"""What every Numba kernel is made with: the compiler's options, and a vector type."""
