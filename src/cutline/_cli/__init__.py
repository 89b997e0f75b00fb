"""The command."""

import gc

# Start-up makes many objects and little garbage, and most of it is over before `main` begins.
gc.set_threshold(100_000)
