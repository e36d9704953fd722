"""A folder for each task: its rows, summaries, metrics and baselines."""
