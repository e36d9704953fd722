"""What the rows of a classifier reduce to."""
