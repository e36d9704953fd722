"""Scores a `source` where it lies, a batch at a time. Read `dataset`, then `evaluation`."""
