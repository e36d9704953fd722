"""Summaries that only descriptive statistics need."""
