"""Threshold counts of rows that lie in partitions."""
