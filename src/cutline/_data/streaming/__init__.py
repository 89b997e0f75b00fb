"""Rows that are never all in memory."""
