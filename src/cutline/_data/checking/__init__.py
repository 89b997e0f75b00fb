"""What the columns must hold, and what is doubted in them."""
