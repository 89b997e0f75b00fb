"""Speed and memory against peers. Each public module here holds one topic's jobs."""
