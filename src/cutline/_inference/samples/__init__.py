"""Rows as the methods see them: their design, their tables and their rankings."""
