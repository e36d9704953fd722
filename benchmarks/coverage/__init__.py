"""Measures how often each declared interval holds the true value."""
