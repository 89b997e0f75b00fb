"""Influences, resampling, and the tests that rest on them."""
