"""Regression, with one output or several."""
