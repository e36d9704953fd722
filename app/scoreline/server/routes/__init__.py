"""A thin handler for each group of routes."""
