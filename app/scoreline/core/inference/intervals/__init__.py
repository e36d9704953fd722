"""Confidence intervals, by the method that each entry declares or by one that the caller asks for."""
