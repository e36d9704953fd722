"""The formulas of regression, a file for each family."""
