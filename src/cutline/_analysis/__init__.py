"""The verdict, the gate, gaps, change over time and weak slices."""
