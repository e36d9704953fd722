"""What the formulas of survival read."""
