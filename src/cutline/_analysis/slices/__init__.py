"""Slices against each other: their gaps, and the search for weak ones."""
