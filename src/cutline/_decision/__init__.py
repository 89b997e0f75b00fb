"""Threshold choice, dominance and the verdict."""
