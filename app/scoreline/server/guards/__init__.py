"""What stands between a careless client and the computation."""
