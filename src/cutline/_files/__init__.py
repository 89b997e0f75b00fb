"""A file to batches of columns, and writing a file safely."""
