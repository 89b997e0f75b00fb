"""What users call: `evaluate` and the command line."""
