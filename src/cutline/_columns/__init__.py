"""One column of values: arrays, labels, numbers and text."""
