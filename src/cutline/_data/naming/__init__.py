"""Which columns, models and labels the arguments stand for."""
