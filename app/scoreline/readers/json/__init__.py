"""JSON bodies and records. Long arrays become columns with no Python object for each value."""
