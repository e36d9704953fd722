"""How often `versus` and `search` err, and how fast they are."""
