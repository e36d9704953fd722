"""What the rows allow us to say about a value: intervals, tests and comparisons."""
