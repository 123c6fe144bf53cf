"""Information bounds: the one solver, and what is built on it. Everything takes and returns NumPy arrays."""
