"""Holds models to rules, each of which passes, fails or stays inconclusive."""
