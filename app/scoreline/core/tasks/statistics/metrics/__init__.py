"""The formulas of statistics, a file for each family."""
