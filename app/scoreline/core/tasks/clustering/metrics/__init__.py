"""The formulas of clustering, a file for each family."""
