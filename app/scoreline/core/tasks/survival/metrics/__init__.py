"""The formulas of survival."""
