"""Arrays, frames and files become validated, encoded columns, once."""
