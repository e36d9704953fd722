"""Confidence intervals, by the method that each metric declares or by one that the caller asks for."""
