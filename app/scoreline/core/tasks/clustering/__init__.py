"""Clusters against true classes or against their own geometry, and biclusters against each other."""
