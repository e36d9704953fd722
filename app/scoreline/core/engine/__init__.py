"""Rows, groups, summaries, the declaration of a metric, and the one evaluator. It names no task."""
