"""Simulations with known truth, which check what cutline claims.

`worlds` has the populations, `claims` the targets, `fixed`, `decisions` and `power` the
measurements, and `cells` crosses them. A new task is a `World`; a new claim is a `Claim` and a
measure that gives it.
"""
