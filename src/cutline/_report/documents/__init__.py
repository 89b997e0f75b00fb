"""What each report says, as blocks: the summaries, the manuscript, the page and the gate."""
