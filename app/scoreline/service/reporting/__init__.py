"""Gathers the parts of a report, each from the code that serves it alone."""
