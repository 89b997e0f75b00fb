"""Columns to validated rows, in memory or in passes."""
