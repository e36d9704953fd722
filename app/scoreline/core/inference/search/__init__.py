"""Finds the conditions under which a model does worst."""
