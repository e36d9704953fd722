"""The formulas of classification, a file for each family."""
