"""How far the distribution of each column has moved from a reference."""
