"""Compiled loops over plain arrays, and the NumPy calls that drive them."""
