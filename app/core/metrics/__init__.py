"""Formulas over summaries: a folder a task, a file a family."""
