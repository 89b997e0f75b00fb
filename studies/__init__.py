"""Simulations with known truth, which check what cutline claims. They use only its public names."""
