"""What the formulas of regression read, beyond the summaries that every task has."""
