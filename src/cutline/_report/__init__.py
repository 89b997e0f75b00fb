"""Words and pictures for what `_analysis` found. Nothing here draws a conclusion."""
