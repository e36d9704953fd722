"""Validated arrays for each task, and the work on them that ignores weights."""
