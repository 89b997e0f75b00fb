"""Files become batches of columns: the same ones, however the file was saved."""
