"""The formulas of ranking, a file for each family."""
