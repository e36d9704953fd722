"""Says what each column of a table is, from its name and a sample of its values. No verb guesses for itself."""
