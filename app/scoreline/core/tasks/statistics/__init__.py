"""Descriptive statistics of one column."""
