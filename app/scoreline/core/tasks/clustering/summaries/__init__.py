"""What the rows of a clustering reduce to."""
