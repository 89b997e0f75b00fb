"""Counts, and the metric formulas over them."""
