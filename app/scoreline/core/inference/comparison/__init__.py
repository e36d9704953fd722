"""Several models on the same rows, with paired tests of their differences."""
