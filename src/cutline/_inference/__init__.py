"""Influences, intervals, resampling and paired tests."""
